"""A proxy in front of Redis that notes each command, and holds or fails those that it is told."""

import contextlib
import socket
import threading

from servers import PATIENCE, eventually


class Gate:
    def __init__(self, matches):
        self.matches = matches
        self.reached = threading.Event()
        self.opened = threading.Event()

    def wait_until_reached(self):
        assert self.reached.wait(PATIENCE), "no such command came"


class Proxy:
    def __init__(self, redis_port):
        self._redis_port = redis_port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        self._gates = []
        self._reply_gates = []
        self.reset()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        self._commands = []
        self.mend()

    def mend(self):
        """Lets every command through again."""
        self._faults = []
        gates = self._gates + self._reply_gates
        self._gates, self._reply_gates = [], []
        for gate in gates:
            gate.opened.set()

    def hold(self, matches):
        """Commands for which `matches(words)` holds wait for mend(), as do those behind them."""
        self._gates.append(Gate(matches))
        return self._gates[-1]

    def hold_replies(self, matches):
        """A connection that sends such a command gets no more replies until mend()."""
        self._reply_gates.append(Gate(matches))

    def fail(self, matches, error):
        self._faults.append((matches, error))

    def seen(self, key):
        """The names of the commands so far that had this key."""
        return [words[0] for words in list(self._commands) if key in words]

    def wait_for_looks(self, key, count=3):
        """Returns once the key has been asked for again and again, as by a reader that waits."""
        before = self.seen(key).count("GET")
        eventually(lambda: self.seen(key).count("GET") >= before + count)

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            server = socket.create_connection(("127.0.0.1", self._redis_port))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            held_by = set()
            for carry in (self._carry_commands, _carry_replies):
                threading.Thread(target=carry, args=(client, server, held_by), daemon=True).start()

    def _carry_commands(self, client, server, held_by):
        with contextlib.suppress(OSError), client.makefile("rb") as stream:
            while command := _read_command(stream):
                server.sendall(_format_command(self._judge(command, held_by)))
        with contextlib.suppress(OSError):
            server.shutdown(socket.SHUT_WR)

    def _judge(self, command, held_by):
        words = [word.decode(errors="replace") for word in command]
        self._commands.append(words)
        held_by.update([gate for gate in self._reply_gates if gate.matches(words)])
        for gate in self._gates:
            if gate.matches(words):
                gate.reached.set()
                gate.opened.wait()
        for matches, error in self._faults:
            if matches(words):  # Redis makes the error, so replies stay in order.
                return [b"EVAL", b"return {err = ARGV[1]}", b"0", error.encode()]
        return command


def _carry_replies(client, server, held_by):
    with contextlib.suppress(OSError), client, server:
        while replies := server.recv(65536):
            while held_by:
                held_by.pop().opened.wait()
            client.sendall(replies)


def _read_command(stream):
    count = int(stream.readline()[1:] or 0)
    return [stream.read(int(stream.readline()[1:]) + 2)[:-2] for _ in range(count)]


def _format_command(command):
    return b"*%d\r\n" % len(command) + b"".join(b"$%d\r\n%b\r\n" % (len(w), w) for w in command)
