#!/usr/bin/env python3
"""Draws docs/speed.svg, the README's chart, from the tables in docs/performance.md."""

from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
WIDTH, LABELS, PIXELS_FOR_PEER, ROW = 720, 120, 68, 22


def table(first_heading: str) -> dict[str, dict[str, str]]:
    """The first table with that heading, by the first cell of a row and the heading of a column."""
    blocks = (DOCS / "performance.md").read_text().split("\n\n")
    block = next(block for block in blocks if block.startswith(f"| {first_heading} |"))
    headings, _, *rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in block.splitlines())
    return {row[0]: dict(zip(headings, row, strict=True)) for row in rows}


def number(cell: str) -> float:
    return float(cell.replace(",", "").replace("k", "e3"))


def on_one_core(job: str) -> dict[str, float]:
    rows = table(job)
    ours, peers = rows["Senone, fp32"], (rows["Kaldi"], rows["PyTorch, fp32"])
    return {name: number(ours[name]) / max(number(peer[name]) for peer in peers) for name in list(ours)[1:]}


def main() -> None:
    panels = {
        "Training on an H100, against PyTorch with cuDNN at its best": {
            name: number(row["Senone"]) / number(row["PyTorch"]) for name, row in table("Workload").items()
        },
        "Training on one CPU core in fp32, against the faster of Kaldi and PyTorch": on_one_core("Training"),
        "Scoring on one CPU core in fp32, against the faster of Kaldi and PyTorch": on_one_core("Forward"),
    }
    marks, y = [], 0
    for title, ratios in panels.items():
        y += ROW + 6
        marks.append(f'<text x="12" y="{y}" font-weight="bold">{title}</text>')
        top = y + 6
        for name, ratio in ratios.items():
            y += ROW
            length = round(ratio * PIXELS_FOR_PEER)
            marks += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{length}" height="16" fill="#5b9bd5"/>',
                f'<text x="{LABELS + length + 6}" y="{y}">{ratio:.1f}×</text>',
            ]
        marks.append(f'<path d="M{LABELS + PIXELS_FOR_PEER} {top}V{y + 6}" stroke="#222" stroke-dasharray="3"/>')
    y += ROW + 4
    marks.append(f'<text x="{LABELS + PIXELS_FOR_PEER}" y="{y}" text-anchor="middle">1×: the other program\'s frames/s</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 12}" font-family="sans-serif" font-size="13">'
    (DOCS / "speed.svg").write_text("\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *marks, "</svg>\n"]))


if __name__ == "__main__":
    main()
