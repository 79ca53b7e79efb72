"""A real terminal for tests: a tmux server of their own, with one window."""
import os
import shlex
import shutil
import unittest

from tests.support import wait_for

needs_tmux = unittest.skipUnless(shutil.which("tmux"), "needs tmux")


def shell_words(*words):
    return " ".join(shlex.quote(str(word)) for word in words)


class Terminal:
    """Runs a shell command. When that ends, the window stays and shows "exit STATUS"."""

    def __init__(self, case, command, columns=80, lines=24, **variables):
        self.case, self.socket = case, case.new_name(".tmux")
        # The trap lets the shell outlive Ctrl-C, without making its children ignore that.
        script = (f"trap : INT; stty -g >before.stty; {command}; status=$?; "
                  "stty -g >after.stty; echo exit $status; exec sleep 600")
        self.tmux("-u", "-f", "/dev/null", "start-server", ";", "set", "-g", "status", "off", ";",
                  "set", "-g", "default-terminal", "tmux-256color", ";",
                  "new-session", "-d", "-x", columns, "-y", lines, "-c", case.dir,
                  "bash", "-c", script,
                  env=dict(os.environ, LC_ALL="C.UTF-8", **variables))
        case.addCleanup(self.tmux, "kill-server")

    def tmux(self, *args, **options):
        return self.case.run_program("tmux", "-S", self.socket, *args, **options).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def variable(self, name):
        return self.tmux("display-message", "-p", "#{%s}" % name).strip()

    def press(self, *keys):
        """Each is a name such as Enter or F4, or else text to type."""
        self.tmux("send-keys", "--", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_until(self, condition, what):
        """Returns the first screen of which the condition is true. A screen that is different
        right afterwards may have been half drawn, and does not count."""
        try:
            return wait_for(lambda: condition(screen := self.screen()) and self.screen() == screen
                            and screen, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is:\n{self.screen()}") from None

    def wait_for(self, *texts, without=None):
        return self.wait_until(
            lambda screen: all(text in screen for text in texts)
            and not (without and without in screen), f"{texts} without {without}")

    def assert_restored(self, status=0):
        """Waits for the command's end, and returns the screen that it left."""
        screen = self.wait_for("exit ")
        self.case.assertIn(f"exit {status}\n", screen)
        self.case.assertEqual((self.variable("alternate_on"), self.variable("cursor_flag")),
                              ("0", "1"))
        self.case.assertEqual(*((self.case.dir / f"{name}.stty").read_text()
                                for name in ("before", "after")))
        return screen
