"""A proxy on loopback that counts connections, and can cut them or let them fall silent."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self._target = "127.0.0.1", port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.connections = 0
        self.silent = self._closing = False
        self.sent = bytearray()
        self._sockets, self._threads = [], []
        self._start(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # wakes `_accept`
        self._threads[0].join()
        self.cut()
        for thread in self._threads:
            thread.join()
        for each in (self._listener, *self._sockets):
            each.close()

    def cut(self):
        for each in list(self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _start(self, work, *arguments):
        self._threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self._threads[-1].start()

    def _accept(self):
        while True:
            self._sockets.append(client := self._listener.accept()[0])
            if self._closing:
                return
            self._sockets.append(server := socket.create_connection(self._target))
            self.connections += 1
            for source, sink in ((client, server), (server, client)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._start(self._forward, source, sink, source is client)

    def _forward(self, source, sink, from_client):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if from_client:
                    self.sent += data
                if not self.silent:
                    sink.sendall(data)
            if not self.silent:
                sink.shutdown(socket.SHUT_WR)
