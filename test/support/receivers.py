"""Notification receivers on the loopback interface: an HTTP server, a Mosquitto broker and an MQTT client."""

import getpass
import json
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.executables import require_executable
from support.waiting import find_free_port, wait_until

PASSWORD = "s3cret"


def parse_strict_json(text):
    """Parse `text`, and fail on NaN or Infinity."""

    def reject_constant(name):
        raise ValueError(f"{name} is not JSON")

    return json.loads(text, parse_constant=reject_constant)


def create_certificate(directory):
    """Write a self-signed certificate for 127.0.0.1 and its key to one PEM file, and return the path."""
    path = directory / "server.pem"
    options = (
        "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    command = [require_executable("openssl"), "req", *options.split(), "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


class WebhookServer(ThreadingHTTPServer):
    """Responds to each POST with `get_status_code(body)`, and stores the accepted bodies in `events`."""

    def __init__(self, port=0, certificate_path=None):
        super().__init__(("127.0.0.1", port), _WebhookHandler)
        self.events, self.arrival_times_s, self.headers = [], [], []
        self.get_status_code = lambda body: 200
        self.url = f"{'https' if certificate_path else 'http'}://127.0.0.1:{self.server_port}/{PASSWORD}"
        if certificate_path:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = parse_strict_json(self.rfile.read(int(self.headers["Content-Length"])))
        if (status_code := self.server.get_status_code(body)) == 200:
            self.server.arrival_times_s.append(time.time())
            self.server.headers.append(self.headers)
            self.server.events.append(body)
        self.send_response(status_code)
        self.send_header("Location", self.server.url)
        self.end_headers()

    def log_message(self, *_):
        pass


class Broker:
    """A Mosquitto that requires TLS and the login `robot`. Use it as a context manager."""

    def __init__(self, directory):
        self._executable = require_executable("mosquitto", "/usr/sbin/mosquitto")
        self.port, self.certificate_path = find_free_port(), create_certificate(directory)
        self.url = f"mqtts://robot:{PASSWORD}@127.0.0.1:{self.port}"
        self._clients, self._configuration_path = [], directory / "mosquitto.conf"
        subprocess.run(["mosquitto_passwd", "-b", "-c", directory / "logins", "robot", PASSWORD], check=True)
        self._configuration_path.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\npassword_file {directory}/logins\n"
            f"certfile {self.certificate_path}\nkeyfile {self.certificate_path}\n"
            f"persistence true\npersistence_location {directory}/\n"
        )

    def start(self):
        """Start the broker, and wait until it accepts connections."""
        self._process = subprocess.Popen([self._executable, "-c", self._configuration_path], stderr=subprocess.DEVNULL)

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(is_listening)

    def stop(self):
        """Terminate the broker, and wait for it to end."""
        self._process.terminate()
        self._process.wait()

    def connect(self):
        """Return a client with a persistent session. `client.payloads` has the messages of every topic, by topic."""
        client = Client(CallbackAPIVersion.VERSION2, f"test{len(self._clients)}", clean_session=False)
        client.payloads, is_subscribed = {}, threading.Event()
        client.username_pw_set("robot", PASSWORD)
        client.tls_set(str(self.certificate_path))
        client.on_message = lambda _client, _data, item: client.payloads.setdefault(item.topic, []).append(item.payload)
        client.on_subscribe = lambda *_: is_subscribed.set()
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        self._clients.append(client)
        assert is_subscribed.wait(60)
        return client

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for client in self._clients:
            client.disconnect()
        self.stop()


def get_json_messages(client, topic):
    """Return the parsed payloads that `client` has received on `topic`."""
    return [parse_strict_json(payload) for payload in client.payloads.get(topic, [])]
