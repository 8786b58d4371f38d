from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from pytest_prefixguard.cli._output import output_option
from pytest_prefixguard.lint.report import formats
from pytest_prefixguard.lint.report.findings import CONFIDENCES, Report
from pytest_prefixguard.outputs import BASELINE, SARIF
from pytest_prefixguard.system.paths import as_stored

_FILE = click.Path(dir_okay=False, path_type=Path)


def _split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--output-format", type=click.Choice(formats.NAMES), default="full", show_default=True
)
@click.option("--select", multiple=True, callback=_split, metavar="CODES", help="Only these rules.")
@click.option("--ignore", multiple=True, callback=_split, metavar="CODES", help="Not these rules.")
@click.option(
    "--exclude", multiple=True, callback=_split, metavar="PATTERNS", help="Leave these paths out."
)
@click.option("--force-exclude", is_flag=True, help="Leave excluded files out even when named.")
@click.option("--baseline", type=_FILE, help="Report only findings that this file does not list.")
@output_option("--write-baseline", BASELINE, "List today's findings there, and exit 0.")
@output_option("--write-sarif", SARIF, "Also write the findings there, as SARIF.")
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "error"]),
    default="warning",
    show_default=True,
    help="The least severity that exits 1.",
)
@click.option(
    "--confidence",
    type=click.Choice(CONFIDENCES),
    help="The least confidence of a finding that is shown, and fails.  [default: high]",
)
@click.option("--fix", is_flag=True, help="Sort sets and listings, where that is safe.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and write nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="Also round clocks that only a prompt shows.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("-v", "--verbose", is_flag=True, help="List the searches that were cut short.")
def lint(
    paths: tuple[Path, ...],
    output_format: str,
    force_exclude: bool,
    baseline: Path | None,
    write_baseline: Path | None,
    write_sarif: Path | None,
    fail_on: str,
    fix: bool,
    diff: bool,
    unsafe_fixes: bool,
    no_cache: bool,
    verbose: bool,
    **flags: Sequence[str] | None,
) -> None:
    """Follow volatile values into system prompts and tools.

    Exits 0 when PATHS (default: the working directory) are clean, 1 on findings, 2 on a wrong call.
    """
    from pytest_prefixguard.lint import api
    from pytest_prefixguard.lint.report.baseline import Baseline
    from pytest_prefixguard.lint.settings import SettingsTree

    if unsafe_fixes and not (fix or diff):
        raise click.UsageError("--unsafe-fixes needs --fix or --diff")
    if diff and write_baseline:
        raise click.UsageError("--diff writes nothing, so it cannot go with --write-baseline")
    if write_sarif and (diff or write_baseline):
        raise click.UsageError("--write-sarif cannot go with --diff or --write-baseline")
    known = Baseline(baseline) if baseline else None
    target = Baseline(write_baseline, must_exist=False) if write_baseline else None
    paths = tuple(map(as_stored, paths)) or (Path(),)
    settings = SettingsTree(paths[0], **flags)
    options = {"use_cache": not no_cache, "force_exclude": force_exclude}
    if fix or diff:
        changes = api.fixes(paths, settings, unsafe=unsafe_fixes, **options)
        if diff:
            for change in changes:
                click.echo(_unified_diff(*change), nl=False)
            raise SystemExit(1 if changes else 0)
        api.apply(changes)
        for change in changes:
            _tell(f"Fixed {formats.shown(str(change.path))}")
    report = api.lint(paths, settings, **options)
    _tell_gaps(report, verbose=verbose)
    if target:
        target.write(report)
        written = f"Wrote {write_baseline}. Findings: {len(report.findings)}."
        _tell(f"{written} {formats.left_out(report)}".rstrip())
        return
    if known:
        report, stale = known.compare(report)
        for entry in stale:
            what = f"{entry.code} in {entry.path} ({entry.scope or 'module'})"
            _tell(f"{baseline}: {what} no longer matches a finding")
    if write_sarif:
        from pytest_prefixguard.lint.report.formats.sarif import document

        SARIF.write(write_sarif, f"{document(report)}\n".encode())
    import_module(f"{formats.__name__}.{output_format}").write(report)
    if output_format not in ("full", "json") and (left_out := formats.left_out(report)):
        _tell(left_out)
    raise SystemExit(int(any(f.severity in (fail_on, "error") for f in report.findings)))


def _tell(line: str) -> None:
    click.echo(formats.plain(line), err=True)


def _tell_gaps(report: Report, *, verbose: bool) -> None:
    for name, reason in report.unread.items():
        _tell(f"{formats.shown(name)} was not read: {reason}")
    for place in report.cut_short if verbose else ():
        _tell(f"{formats.where(place)}:{place.column}: the search from this sink was cut short")


def _unified_diff(path: Path, before: bytes, after: bytes) -> bytes:
    import difflib
    import os

    name = os.fsencode(formats.shown(str(path)))
    old, new = (content.splitlines(keepends=True) for content in (before, after))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)
