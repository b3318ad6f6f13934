"""Real requests to a real nginx, and real rotations by logrotate."""

import http.client
import subprocess

import pytest

from tests.support import AGENT, daemon, eventually, free_port, has_read, listening, needs, totals

_NGINX = """
daemon off; pid {0}/nginx.pid; error_log {0}/error.log; user root; events {{}}
http {{
    client_body_temp_path {0}/t; proxy_temp_path {0}/t; fastcgi_temp_path {0}/t; uwsgi_temp_path {0}/t; scgi_temp_path {0}/t;
    log_format main '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
                    '"$http_referer" "$http_user_agent" "$http_x_forwarded_for"';
    access_log {0}/access.log main;
    server {{ listen 127.0.0.1:{1}; location / {{ return 200 "ok"; }} location /gone {{ return 404; }} }}
}}
"""
_REOPEN = "create\ndelaycompress\npostrotate\nkill -USR1 $(cat {0}/nginx.pid)\nendscript"


@pytest.mark.parametrize("how", [_REOPEN, "copytruncate"], ids=["rename", "copytruncate"])
def test_totals_are_right_through_rotations_with_the_daemon_up_and_down(how, tmp_path):
    nginx, logrotate, port, log = needs("nginx"), needs("logrotate"), free_port(), tmp_path / "access.log"
    (tmp_path / "nginx.conf").write_text(_NGINX.format(tmp_path, port))
    (tmp_path / "rotate.conf").write_text(f"{log} {{\nrotate 9\ncompress\n{how.format(tmp_path)}\n}}\n")
    (tmp_path / "rotate.conf").chmod(0o644)
    rounds = iter(range(9))

    def browse_and_rotate():
        number = next(rounds)
        for visitor in range(10):
            for path in (f"/round-{number}", "/site.css", "/gone"):
                connection = http.client.HTTPConnection("127.0.0.1", port)
                connection.request("GET", path, headers={"User-Agent": AGENT, "X-Forwarded-For": f"192.0.2.{visitor}"})
                connection.getresponse().read()
                connection.close()
        # nginx logs after it answers, and copytruncate loses what is written during it.
        eventually(lambda: how != "copytruncate" or log.read_bytes().count(b"\n") == 30)
        subprocess.run([logrotate, "-f", "-s", tmp_path / "rotate.state", tmp_path / "rotate.conf"], check=True)

    with subprocess.Popen([nginx, "-e", tmp_path / "error.log", "-c", tmp_path / "nginx.conf"]) as server:
        try:
            eventually(lambda: listening(port))
            with daemon(log, tmp_path / "state") as client:
                browse_and_rotate()
                browse_and_rotate()
                assert totals(has_read(client, 60)) == (60, 20, 10)
            for _ in range(3):
                browse_and_rotate()
            with daemon(log, tmp_path / "state") as client:
                browse_and_rotate()
                status = has_read(client, 180)
        finally:
            server.terminate()
    assert totals(status) == (180, 60, 10) and not status["warnings"]
