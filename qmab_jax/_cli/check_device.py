"""qmab check-device."""

from typing import Annotated, Any

from typer import Exit, Option

from .file_options import JsonOption
from .output import print_json, print_note, print_table, print_text

DISAGREES = 1


def check_device(
    policy: Annotated[
        list[str] | None, Option("--policy", metavar="NAME", help="Check only this one. May be repeated.")
    ] = None,
    runs: Annotated[
        int | None,
        Option("--runs", metavar="N", help="The runs on the device. By default, enough to fill it."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check each policy on a GPU against the CPU, and print its speed.

    The exit status is 1 if any policy's statistics differ by more than chance allows.
    """
    from .._diagnostics.devices import MOST_STANDARD_ERRORS, check_policies, describe_device

    device, rows = describe_device(), []
    for row in check_policies(policy, runs):
        print_note(f"Checked {row['policy']} on a {row['scale']} scale.")
        rows.append(row)
    agrees = all(row["agrees"] for row in rows)
    if json:
        print_json({**device, "cpu_only": device["backend"] == "cpu", "agrees": agrees, "policies": rows})
    else:
        _print_report(device, rows, MOST_STANDARD_ERRORS)
    if not agrees:
        raise Exit(DISAGREES)


def _print_report(device: dict[str, Any], rows: list[dict[str, Any]], most: int) -> None:
    print_table(
        ["policy", "scale", "standard errors from the CPU", "agrees", "million pulls a second"],
        [
            [
                row["policy"],
                row["scale"],
                f"{row['standard_errors']:.1f}",
                "yes" if row["agrees"] else "NO",
                f"{row['pulls_a_second'] / 1e6:,.1f}",
            ]
            for row in rows
        ],
        title=f"Device: {device['devices']} × {device['device']} ({device['backend']} backend)",
    )
    faults = sum(not row["agrees"] for row in rows)
    print_text(
        f"\n{faults or 'None'} of {len(rows)} differ from the CPU by more than {most} standard errors."
    )
    if device["backend"] == "cpu":
        print_text(
            "JAX found only a CPU, so no accelerator was checked: this compares two seeds on the CPU.\n"
            "For an NVIDIA GPU, install JAX's CUDA build and run this again."
        )
