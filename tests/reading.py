"""Reads text as the parser does, and shows every role."""

from replay_logs.formats import Request
from streamgen.pages.naming import split_target
from streamgen.parsing import fields, values
from streamgen.parsing.judging import address_of
from streamgen.parsing.lines import Workspace
from streamgen.parsing.recognition import Dialect, Recognizer
from streamgen.records.hits import VIEW
from streamgen.settings import Settings


def _read(text, dialect, settings):
    lines = Workspace(1024).load(text if isinstance(text, bytes) else text.encode())
    for _, directive in Recognizer(Settings().changed(settings), 1).read(lines, dialect):
        dialect.directive = directive
    return lines, (lines.outcomes == VIEW).nonzero()[0]


def requests(text, dialect=None, **settings):
    """Each line that is read as a request, whose referrer is only a host, and the host that was asked."""
    lines, rows = _read(text, dialect or Dialect(), settings)
    wanted = fields.CLIENT, fields.METHOD, fields.HOST, fields.TARGET, fields.QUERY, fields.AGENT, fields.REFERRER
    numbers = lines.values[[values.TIME, values.CODE, values.QUIRKS]][:, rows].tolist()
    found = []
    for time, code, quirks, *texts in zip(*numbers, *(lines.texts(rows, role) for role in wanted), strict=True):
        client, method, host, target, query, agent, referrer = texts
        address = address_of(host, target or "", query, bool(quirks & fields.HOST_IN_TARGET))
        url, referrer = "?".join(filter(None, [address.path, address.query])), referrer and split_target(referrer)[0]
        found.append((Request(time, client, url, agent, referrer, code, method), address.host))
    return found


def roles(text, dialect=None, **settings):
    """For each line that is read, its roles that are not blank."""
    lines, rows = _read(text, dialect or Dialect(), settings)
    columns = {name: lines.texts(rows, role) for name, role in fields.ROLES.items()}
    return [{name: texts[index] for name, texts in columns.items() if texts[index]} for index in range(len(rows))]
