"""Perf groups and their readings, in the text form."""


def note(name, cpu, *events):
    return f"@note group/{name}\ncpu: {cpu}\n" + "".join(
        f"event: pmu=cpu type=0 config={config} text={text}\n" for config, text in events)


def counts(name, enabled, running, *values):
    return f"@counts counts/{name} {len(values)} {enabled} {running} " + " ".join(map(str, values))
