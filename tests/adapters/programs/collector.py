"""A collector on loopback, which decodes with OpenTelemetry's own definitions.

It prints its port, and then each request as a line of JSON. Each argument is its answer to one
request, in turn: a status, "cut", "partial" or "html". After those it accepts everything.
"""

import base64
import gzip
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock

from google.protobuf import json_format, unknown_fields
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

answers = sys.argv[1:]
printing = Lock()
IDS = ("traceId", "spanId", "parentSpanId")


def with_ids(value, convert):
    """OTLP's JSON has ids in hexadecimal, where that of protocol buffers has base 64."""
    if isinstance(value, list):
        return [with_ids(each, convert) for each in value]
    if not isinstance(value, dict):
        return value
    return {k: convert(v) if k in IDS else with_ids(v, convert) for k, v in value.items()}


def check_all_is_known(message):
    assert len(unknown_fields.UnknownFieldSet(message)) == 0, message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for each in [value] if hasattr(value, "ListFields") else value:
                check_all_is_known(each)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def decoded(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        is_logs = "logs" in self.path
        request = logs.ExportLogsServiceRequest() if is_logs else traces.ExportTraceServiceRequest()
        if self.headers["Content-Type"] == "application/json":
            plain = with_ids(
                json.loads(body), lambda id: base64.b64encode(bytes.fromhex(id)).decode()
            )
            json_format.ParseDict(plain, request)
        else:
            request.ParseFromString(body)
        check_all_is_known(request)
        plain = json_format.MessageToDict(request, use_integers_for_enums=True)
        return with_ids(plain, lambda id: base64.b64decode(id).hex())

    def do_POST(self):
        request = self.decoded()
        headers = {name.lower(): value for name, value in self.headers.items()}
        with printing:
            answer = answers.pop(0) if answers else "200"
            seen = {"path": self.path, "headers": headers, "at": time.monotonic(), "answer": answer}
            print(json.dumps(request | seen), flush=True)
        if answer == "cut":
            self.close_connection = True
            return
        response = traces.ExportTraceServiceResponse()
        if answer == "partial":
            response.partial_success.rejected_spans = 2
            response.partial_success.error_message = "too old\x1b[2J"
        kind = headers["content-type"]
        is_json = kind == "application/json"
        body = (
            json_format.MessageToJson(response).encode()
            if is_json
            else response.SerializeToString()
        )
        if answer == "400":
            body = b"\x08\x03\x12\x08bad span"
        if answer == "html":
            kind, body = "text/html", b"<p>Hello"
        self.send_response(int(answer) if answer.isdigit() else 200)
        if answer == "429":
            self.send_header("Retry-After", "1")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
