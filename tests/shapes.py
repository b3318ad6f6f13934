"""How real servers and hosts lay out their lines. `<name>` stands for a value of the request."""

import re
import time
from urllib.parse import quote

from replay_logs.formats import BROWSERS, HOST, SITE, Request

ROBOTS = ["Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "curl/8.5.0"]
_VISITS = [
    ("192.0.2.10", BROWSERS[1], "/roses", "https://search.example/", 200, "GET"),
    ("192.0.2.10", BROWSERS[1], "/site.css", f"{SITE}/roses", 200, "GET"),
    ("198.51.100.7", BROWSERS[0], "/", "-", 200, "GET"),
    ("198.51.100.7", BROWSERS[0], "/?lang=en&page=about", f"{SITE}/", 200, "GET"),
    ("203.0.113.66", ROBOTS[0], "/old", "-", 301, "GET"),
    ("2001:db8::5", BROWSERS[2], "/shop/cart", "-", 304, "GET"),
    ("2001:db8::5", BROWSERS[2], "/order", f"{SITE}/shop/cart", 302, "POST"),
    ("203.0.113.9", ROBOTS[1], "/missing", "-", 404, "GET"),
    ("192.0.2.77", BROWSERS[0], "/guides/soil", f"{SITE}/", 200, "GET"),
    ("192.0.2.77", BROWSERS[0], "/guides/water", f"{SITE}/guides/soil", 200, "GET"),
]
REQUESTS = [
    Request(1_760_432_400 + 41 * n, client, url, agent, referrer, status, method)
    for n, (client, agent, url, referrer, status, method) in enumerate(_VISITS)
]


def filled(shape, r):
    def when(pattern):
        return time.strftime(pattern, time.gmtime(r.time))

    path, _, query = r.url.partition("?")
    port = 40_000 + r.time % 1000
    values = {
        "ip": r.client, "ip:port": f"[{r.client}]:{port}" if ":" in r.client else f"{r.client}:{port}",
        "mapped_ip": r.client if ":" in r.client else f"::ffff:{r.client}",
        "host": HOST, "method": r.method, "url": r.url, "path": path, "bare_path": path[1:], "query": query, "query-": query or "-",
        "request": f"{r.method} {r.url} HTTP/1.1", "status": r.status, "ref": r.referrer, "ref_": r.referrer.strip("-"),
        "agent": r.agent, "agent%": quote(r.agent, "/();:,"), "agent+": r.agent.replace(" ", "+"),
        "clf": when("%d/%b/%Y:%H:%M:%S +0000"), "iso": when("%Y-%m-%dT%H:%M:%S.120Z"), "s": r.time,
        "size": 180 + 97 * (r.time % 53), "took": f"0.0{r.time % 89 + 10}", "id": f"{r.time * 2654435761 % 16**12:012x}",
    }  # fmt: skip
    return re.sub(r"<([a-z%][^<>]*)>", lambda m: when(m[1]) if m[1][0] == "%" else str(values[m[1]]), shape)


def logged(shape, requests=REQUESTS):
    """A line break in a shape ends its header."""
    header, _, shape = shape.rpartition("\n")
    return [header] * bool(header) + [filled(shape, request) for request in requests]


def wanted(shape, requests=REQUESTS):
    """What `tests.reading.requests` should make of the lines."""

    def kept(r):
        agent = r.agent.replace("+", " ") if "<agent+>" in shape else r.agent
        referrer = r.referrer.split("/")[2] if "<ref" in shape and r.referrer != "-" else None
        return r._replace(agent=agent if "<agent" in shape else None, referrer=referrer)

    return [(kept(request), HOST if "<host>" in shape else "") for request in requests]


_COMBINED = '<ip> - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>"'
_PROXIED = _COMBINED.replace("<ip>", "10.0.0.2")

SHAPES = {
    "varnishncsa": _COMBINED.replace("<request>", "<method> http://<host><url> HTTP/1.1"),
    "varnish with its verdict": _COMBINED + " <took> hit <host>",
    "squid": "<s>.779    180 <ip> TCP_MISS/<status> <size> <method> http://<host><url> - FIRSTUP_PARENT/10.0.0.5 text/html",
    "squid combined": _COMBINED.replace("<request>", "<method> https://<host><url> HTTP/1.1") + " TCP_MISS:HIER_DIRECT",
    "lighttpd": _COMBINED.replace("- -", "<host> -"),
    "tomcat": '<ip> - - [<clf>] <host> "<request>" <status> <size> <size> [<ref>] [<agent>]',
    "tomcat behind a proxy": '10.0.0.2 <ip> - [<clf>] "<request>" <status> <size> "<ref>" "<agent>" http-nio-8080-exec-3',
    "jetty": '<host> <ip> - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>" 12',
    "gunicorn": '[<%Y-%m-%d %H:%M:%S +0000>] [41] [INFO] <ip> "<request>" <status> <size> "<ref>" "<agent>" in <took>s',
    "uvicorn": '<%Y-%m-%d %H:%M:%S>,120 - uvicorn.access - INFO - <ip:port> - "<request>" <status> OK',
    "werkzeug": '<ip> - - [<%d/%b/%Y %H:%M:%S>] "\x1b[33m<request>\x1b[0m" <status> -',
    "tornado": "[I <%Y-%m-%d %H:%M:%S> web:2348] <status> <method> <url> (<ip>) <took>ms",
    "morgan": '<ip> - - [<%a, %d %b %Y %H:%M:%S GMT>] "<request>" <status> <size> "<ref>" "<agent>"',
    "morgan of one's own": "<iso> <ip> <method> <url> <status> <size> - <took> ms <agent>",
    "gin": '[GIN] <%Y/%m/%d - %H:%M:%S> | <status> |    <took>ms |    <ip> | <method>      "<url>"',
    "chi": '<%Y/%m/%d %H:%M:%S> [web/<id>-000001] "<method> https://<host><url> HTTP/1.1" from <ip:port> - <status> <size>B in <took>ms',
    "puma": '<ip> - - [<clf>] "<request>" <status> - <took>',
    "lograge": "I, [<%Y-%m-%dT%H:%M:%S>.120 #41]  INFO -- : [<id>] method=<method> path=<url> format=html controller=Pages status=<status> duration=<took> ip=<ip> host=<host>",
    "php's server": "[<%a %b %d %H:%M:%S %Y>] <ip:port> [<status>]: <method> <url>",
    "old ingress-nginx": '<ip> - [<ip>] - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>" 563 <took> [shop-80] 10.4.4.34:8080 <size> <took> <status>',
    "nginx amplify": _PROXIED + ' "<ip>" "<host>" sn="<host>" rt=<took> ua="10.0.0.9:80" us="<status>" ut="<took>" cs=-',
    "nginx with the host last": _COMBINED + ' "<host>"',
    "nginx with dashes": '[<iso>] - <host> - <ip> - <status> - - - <method> - HTTP/2.0 - <size> - "<ref>" - "<agent>" - <url>',
    "nginx for splunk": 'site="<host>" server="<host>" dest_port="443" dest_ip="10.0.0.4" src="10.0.0.2" user="-" time_local="<clf>" protocol="HTTP/1.1" status="<status>" bytes_out="<size>" http_referer="<ref>" http_user_agent="<agent>" http_x_forwarded_for="<ip>" uri_query="<query->" uri_path="<path>" http_method="<method>"',
    "nginx with bars": "<clf> | <ip> | <host> | <request> | <status> | <size> | <ref> | <agent> | <took>",
    "nginx with upstreams": '[<clf>] <ip> - - - <host> to: 10.0.0.9:80: <request> <status> upstream_response_time <took> msec <s>.120 "<agent>"',
    "ltsv": "time:[<clf>]\thost:<ip>\tforwardedfor:-\treq:<request>\tstatus:<status>\tsize:<size>\treferer:<ref>\tua:<agent>\treqtime:<took>\tvhost:<host>",
    "apache's ssl log": '[<clf>] <ip> TLSv1.3 TLS_AES_256_GCM_SHA384 "<request>" <status> <size>',
    "apache with the size first": '<ip> - - [<clf>] "<request>" <size> <status> "<ref>" "<agent>"',
    "apache with the agent first": '<ip> - - [<clf>] "<request>" <status> <size> "<agent>" "<ref>"',
    "apache at beanstalk": '<ip> (10.0.0.2) - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>"',
    "cpanel": '<host>:443 <ip> - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>"',
    "plesk's export": "<%Y-%m-%d %H:%M:%S>\tAccess\t<ip>\t<status>\t<request>\t<ref_>\t<agent>\t5.1 K\tnginx SSL/TLS access",
    "ionos": '<ip> - - [<clf>] "<request>" <status> <size> <host> "<ref>" "<agent>" "-"',
    "kinsta": '<host> <ip> [<clf>] <method> "<url>" HTTP/2.0 <status> "<ref>" "<agent>" <ip> "/index.php" - - <size> <took> <took>',
    "wp engine": "<clf>|v1|<ip>|<host>|<status>|<size>|127.0.0.1:6776|<took>|<took>|<request>|0|0|<id>",
    "acquia": _PROXIED + ' vhost=site.prod.acquia-sites.com host=<host> hosting_site=site pid=<size> request_time=<size> forwarded_for="<ip>, 10.0.0.7" request_id="v-<id>" location="-"',
    "siteground": '<ip> <host> - [<clf>] "<request>" <status> <size> "<ref>" "<agent>" | TLSv1.3 | <took> <took> <took> MISS 0 NC:000000 UP:',
    "cloud foundry": '<host> - [<iso>] "<request>" <status> 0 <size> "<ref>" "<agent>" "10.0.0.2:40112" "10.0.1.9:61012" x_forwarded_for:"<ip>, 10.0.0.2" x_forwarded_proto:"https" vcap_request_id:"<id>" response_time:<took>',
    "fastly's syslog": "<134><iso> cache-fra1 logs[41]: " + _COMBINED.replace("- -", '"-" "-"'),
    "keycdn": "<s>.120|defr|HIT|<ip>|<status>|<size>|9|7|zone-1.kxcdn.com|<host>|<request>|<ref>|<agent>|https|DE",
    "cloudfront's real-time log": "<s>.120\t<ip>\t<took>\t<status>\t<size>\t<method>\thttps\t<host>\t<url>\t88\tFRA56-P1\t<id>\t<agent%>\t<ref>\t-\tMiss\tDE",
    "haproxy with its host": 'Oct 14 09:00:00 lb.corp.example haproxy[77]: <ip>:40112 [<%d/%b/%Y:%H:%M:%S>.250] web~ app/a1 0/0/1/9/10 <status> <size> - - ---- 1/1/0/0/0 0/0 {<host>|<agent>|<ref_>} {text/html} "<request>"',
    "haproxy on both stacks": '<mapped_ip>:40112 [<%d/%b/%Y:%H:%M:%S>.250] web app/a1 0/0/1/9/10 <status> <size> - - ---- 1/1/0/0/0 0/0 {<host>|<ref_>|<agent>} "<request>"',
    "hypercorn": '[<%Y-%m-%d %H:%M:%S> +0000] [77] [INFO] <ip>:40112 - - [<clf>] "<method> <url> 1.1" <status> <size> "<ref>" "<agent>"',
    "iis's own format": "<ip>, -, <%m/%d/%Y>, <%-H:%M:%S>, W3SVC2, WEB1, 10.0.0.4, <size>, 163, <size>, <status>, 0, <method>, <path>, <query->,",
    "iis without its header": "<%Y-%m-%d %H:%M:%S> W3SVC1 WEB1 10.0.0.4 <method> <path> <query-> 443 - <ip> HTTP/1.1 <agent+> - <ref> <host> <status> 0 0 <size> 410 15",
    "logfmt": 'ts=<iso> level=info msg="request completed" remote=<ip:port> method=<method> uri="<url>" status=<status> bytes=<size> ua="<agent>" referer=<ref_>',
    "google storage": '"time_micros","c_ip","c_ip_type","cs_method","cs_uri","sc_status","sc_bytes","cs_host","cs_referer","cs_user_agent","cs_object"\n"<s>000000","<ip>","1","<method>","<url>","<status>","<size>","<host>","<ref_>","<agent>","<bare_path>"',
    "a spreadsheet's export": "Datum;IP;Methode;URL;Status;Bytes;Referrer;User Agent\n<%d.%m.%Y %H:%M:%S>;<ip>;<method>;<url>;<status>;<size>;<ref_>;\"<agent>\"",
    "kibana's export": '"@timestamp",clientip,verb,request,response,agent,referrer\n"<%b %d, %Y @ %H:%M:%S>.000",<ip>,<method>,"<url>",<status>,"<agent>","<ref>"',
    "log analytics' export": 'TimeGenerated [UTC],CsMethod,CsUriStem,CsUriQuery,SPort,CIp,UserAgent,CsHost,ScStatus,ScSubStatus,Referer\n"<%m/%d/%Y, %-I:%M:%S.120 %p>",<method>,<path>,<query>,443,<ip>,"<agent+>",<host>,<status>,0,<ref>',
    "kong": '{"started_at":<s>120,"client_ip":"<ip>","upstream_uri":"/v1<url>","request":{"method":"<method>","uri":"<url>","url":"https://<host>:443<url>","size":138,"querystring":{},"headers":{"host":"<host>","user-agent":"<agent>","referer":"<ref>"}},"response":{"status":<status>,"size":<size>,"headers":{"via":"kong/3.4.0"}},"tries":[{"ip":"10.0.0.9","port":80}],"service":{"host":"shop.internal.example","created_at":1700000000}}',
    "azure front door": '{"time":"<iso>","resourceId":"/SUBSCRIPTIONS/1/PROFILES/A","category":"FrontDoorAccessLog","properties":{"httpMethod":"<method>","requestUri":"https://<host>:443<url>","userAgent":"<agent>","clientIp":"<ip>","socketIp":"<ip>","httpStatusCode":"<status>","pop":"AMS","hostName":"<host>","referer":"<ref_>","originUrl":"https://app.azurewebsites.net:443<url>","originIp":"20.50.2.1:443","clientCountry":"Germany"}}',
    "azure application gateway": '{"timeStamp":"<iso>","resourceId":"/SUBSCRIPTIONS/1/GATEWAYS/A","properties":{"clientIP":"<ip>","httpMethod":"<method>","originalRequestUriWithArgs":"<url>","requestUri":"<path>","requestQuery":"<query>","userAgent":"<agent>","httpStatus":<status>,"sentBytes":<size>,"serverRouted":"10.0.0.9:443","serverStatus":"<status>","originalHost":"<host>","host":"app.azurewebsites.net"}}',
    "akamai datastream": '{"version":"1","cp":"848064","reqTimeSec":"<s>.760","cliIP":"<ip>","statusCode":"<status>","reqHost":"<host>","reqMethod":"<method>","reqPath":"<bare_path>","reqPort":"443","UA":"<agent%>","queryStr":"<query->","referer":"<ref>","xForwardedFor":"-","edgeIP":"23.50.1.1","country":"IN"}',
    "fastly": '{"timestamp":"<%Y-%m-%dT%H:%M:%S+0000>","client_ip":"<ip>","geo_country":"germany","host":"<host>","url":"<url>","request_method":"<method>","request_referer":"<ref_>","request_user_agent":"<agent>","response_state":"HIT","response_status":<status>,"fastly_server":"cache-fra1"}',
    "netlify": '{"account_id":"<id>","client_ip":"<ip>","content_type":"text/html","country":"DE","duration":12,"log_type":"traffic","method":"<method>","referrer":"<ref_>","status_code":<status>,"timestamp":"<iso>","url":"https://<host><url>","user_agent":"<agent>"}',
    "vercel": '{"id":"<id>","timestamp":<s>120,"source":"static","host":"app-<id>.vercel.app","path":"/[slug]","proxy":{"timestamp":<s>100,"method":"<method>","host":"<host>","path":"<url>","userAgent":["<agent>"],"referer":"<ref_>","statusCode":<status>,"clientIp":"<ip>","region":"fra1"}}',
    "ecs": '{"@timestamp":"<iso>","agent":{"name":"web1.corp.example","type":"filebeat"},"host":{"name":"web1.corp.example","ip":["10.0.0.4"]},"log":{"file":{"path":"/var/log/nginx/access.log"}},"source":{"ip":"<ip>","geo":{"country_iso_code":"DE"}},"url":{"original":"<url>","domain":"<host>"},"http":{"request":{"method":"<method>","referrer":"<ref_>"},"response":{"status_code":<status>,"body":{"bytes":<size>}}},"user_agent":{"original":"<agent>","name":"Chrome"},"event":{"created":"2025-10-15T00:00:00Z"}}',
    "opentelemetry": '{"time":"<iso>","attributes":{"client.address":"<ip>","server.address":"<host>","http.request.method":"<method>","url.path":"<path>","url.query":"<query>","http.response.status_code":<status>,"user_agent.original":"<agent>"}}',
    "pino": '{"level":30,"time":<s>120,"pid":41,"hostname":"web1","req":{"id":1,"method":"<method>","url":"<url>","headers":{"host":"<host>","user-agent":"<agent>","x-forwarded-for":"<ip>","referer":"<ref_>"},"remoteAddress":"::ffff:10.0.0.2","remotePort":40112},"res":{"statusCode":<status>},"responseTime":<size>,"msg":"request completed"}',
    "echo": '{"time":"<iso>","id":"","remote_ip":"<ip>","host":"<host>","method":"<method>","uri":"<url>","user_agent":"<agent>","status":<status>,"latency":<size>}',
    "api gateway": '{"requestId":"<id>","ip":"<ip>","requestTime":"<clf>","httpMethod":"<method>","routeKey":"ANY /{proxy+}","path":"<url>","status":"<status>","domainName":"<host>","userAgent":"<agent>"}',
    "serilog": '{"@t":"<iso>","@mt":"HTTP {RequestMethod} responded","RequestMethod":"<method>","RequestPath":"<url>","StatusCode":<status>,"Elapsed":<took>,"ClientIp":"<ip>","UserAgent":"<agent>"}',
    "fluentd": '<%Y-%m-%dT%H:%M:%S+00:00>\tnginx.access\t{"remote":"<ip>","host":"-","user":"-","method":"<method>","path":"<url>","code":"<status>","size":"<size>","referer":"<ref>","agent":"<agent>"}',
    "short keys": '{"t":<s>,"a":"<ip>","m":"<method>","h":"<host>","p":"<url>","c":<status>,"b":<size>,"r":"<ref_>","u":"<agent>"}',
    "a custom format in docker": '{"log":"<host> [<clf>] <ip> \\"<request>\\" <status> \\"<agent>\\"\\n","stream":"stdout","time":"<iso>"}',
    "a custom format in cri": '<iso> stdout F [<clf>] <ip> <host> "<request>" <status> "<agent>"',
    "atlassian": '<ip> 540x12x1 ann [<clf>] "<request>" <status> <size> 12 "<ref>" "<agent>" "1x2y3z"',
    "bitbucket": '<ip>,10.0.0.2 | https | o@1K2x540x12x0 | ann | <%Y-%m-%d %H:%M:%S>,120 | "<request>" | "<ref_>" "<agent>" | <status> | 0 | <size> | - | 12 | x1y2 |',
    "artifactory": '<iso>|<id>|<ip>|anonymous|<method>|<url>|<status>|-1|<size>|12|<agent>',
    "labels": 'client: <ip>, time: <iso>, host: <host>, request: "<request>", status: <status>, referer: "<ref>", agent: "<agent>"',
    "pound": '<%b %d %H:%M:%S> lb pound: <host> <ip> - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>" (shop -> 10.0.0.9:80) <took> sec',
    "openbsd httpd": '<host> 10.0.0.2 - - [<clf>] "<request>" <status> <size> "<ref_>" "<agent>" <ip> 443',
    "hiawatha": '<ip>|<%a %d %b %Y %H:%M:%S +0000>|<status>|<size>|<request>|Host: <host>|User-Agent: <agent>|Accept: */*',
    "f5": 'virtual=/Common/web client_ip=<ip> client_port=40112 lb_server=10.0.0.9:80 host=<host> time="<%Y-%m-%d %H:%M:%S>" request="<request>" server_status=<status> content_type="text/html" user_agent="<agent>" referer="<ref_>"',
    "aiohttp": 'INFO:aiohttp.access:<ip> [<clf>] "<request>" <status> <size> "<ref>" "<agent>"',
    "actix": '[<%Y-%m-%dT%H:%M:%SZ> INFO  actix_web::middleware::logger] <ip> "<request>" <status> <size> "<ref>" "<agent>" <took>',
    "spring": '<%Y-%m-%d %H:%M:%S>.120  INFO 41 --- [nio-8080-exec-3] c.e.AccessFilter : <ip> <method> <url> <status> 12ms "<agent>"',
    "single quotes": "<ip> [<clf>] '<request>' <status> <size> '<ref>' '<agent>' '<host>'",
    "tight brackets": '[<iso>][<ip>][<host>][<method>][<url>][<status>][<agent>]',
    "double bars": '<iso>||<ip>||<host>||<request>||<status>||<ref>||<agent>',
    "carets": '<iso>^<ip>^<host>^<request>^<status>^<ref>^<agent>',
    "k8s fluent bit": '{"date":<s>.5,"stream":"stdout","log":"<ip> - - [<clf>] \\"<request>\\" <status> <size> \\"<ref>\\" \\"<agent>\\" \\"<host>\\"","kubernetes":{"host":"node1.corp.example"}}',
    "bunyan": '{"name":"app","hostname":"web1.corp.example","time":"<iso>","remote-address":"<ip>","method":"<method>","url":"<url>","status-code":<status>,"referer":"<ref>","req-headers":{"host":"<host>","user-agent":"<agent>"}}',
    "heroku syslog": '312 <158>1 <iso> host heroku router - at=info method=<method> path="<url>" host=<host> request_id=<id> fwd="<ip>,10.1.1.1" dyno=web.1 status=<status> bytes=<size>',
}  # fmt: skip
