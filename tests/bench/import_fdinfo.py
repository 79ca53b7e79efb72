"""The baseline for importing: what a careful person would write in Python.

Reads the output of `synth_gpu -t` from a file. It compares each line with those of the client's
last reading, splits only the lines that changed, and stores their values in batches and without a
journal.
"""
import sqlite3
import sys

FACTORS = {"ns": 1, "KiB": 1 << 10, "MiB": 1 << 20}
INSERT = "INSERT INTO changes VALUES (?, ?, ?)"


def main(text_path, db_path):
    db = sqlite3.connect(db_path)
    db.executescript("""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                        CREATE TABLE changes (t_ns INTEGER, series INTEGER, value INTEGER);
                        CREATE TABLE series (series INTEGER PRIMARY KEY, pid INTEGER, key TEXT)""")
    clients, rows, lines = {}, [], set()
    with open(text_path) as text:
        for line in text:
            if line in lines:
                continue
            words = line.split()
            if words[0] == "@":
                t_ns, pid = int(words[1]), int(words[2])
                keys, lines = clients.get(pid) or clients.setdefault(pid, ({}, set()))
                if len(rows) > 10000:
                    db.executemany(INSERT, rows)
                    rows.clear()
                continue
            state = keys.get(words[0])
            if not state:
                added = db.execute("INSERT INTO series VALUES (NULL, ?, ?)", (pid, words[0][:-1]))
                state = keys[words[0]] = [added.lastrowid, None]
            lines.discard(state[1])
            lines.add(line)
            state[1] = line
            if words[1].isdigit():
                factor = FACTORS[words[2]] if len(words) > 2 else 1
                rows.append((t_ns, state[0], int(words[1]) * factor))
    db.executemany(INSERT, rows)
    db.commit()


if __name__ == "__main__":
    main(*sys.argv[1:])
