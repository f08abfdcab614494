"""A real proxy with TLS and a path prefix, which gives requests to its servers in turn."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.needs import program
from tests.support.tls import certify
from tests.support.web import eventually

PREFIX = "/kickoff"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_max_body_size 25m;
    client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy; fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi; scgi_temp_path {folder}/scgi;
    upstream nodes {{ {nodes} }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/key.pem; ssl_certificate_key {folder}/key.pem;
        location {prefix}/ {{
            proxy_pass http://nodes;
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }}
    }}
}}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, port, upstream_ports):
    certify(folder / "key.pem")
    nodes = " ".join(f"server 127.0.0.1:{it};" for it in upstream_ports)
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, nodes=nodes, prefix=PREFIX))
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            eventually(lambda: is_listening(port))
            yield
        finally:
            process.terminate()


def settings_behind(port):
    """The environment of the servers behind it."""
    url = f"https://127.0.0.1:{port}{PREFIX}"
    return {"KICKOFF_PUBLIC_URL": url, "KICKOFF_PROXIES": "1", "KICKOFF_SECRET_KEY": "the same on all nodes"}
