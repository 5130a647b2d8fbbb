"""Tables as Markdown and LaTeX. Users' text is escaped in both."""

import re
from collections.abc import Sequence
from pathlib import Path

from speckseg.core.storage import write_text
from speckseg.report.page import Table

_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        **{sign: "\\" + sign for sign in "&%$#_{}"},
    }
)


def write_table_files(folder: Path, name: str, tables: Sequence[Table], text_columns: int) -> None:
    """Write NAME.md and NAME.tex. The first `text_columns` are set left, and several tables get their titles."""
    markdown = []
    latex = []
    for table in tables:
        lines = [list(table.columns)]
        lines += [[f"{cell.text} ({cell.detail})" if cell.detail else cell.text for cell in row] for row in table.rows]
        if len(tables) > 1:
            markdown.append(f"## {_markdown(table.title)}\n")
            latex.append(rf"\paragraph{{{_latex(table.title)}}}" + "\n")
        numbers = len(table.columns) - text_columns
        head, *body = ("| " + " | ".join(map(_markdown, line)) + " |" for line in lines)
        markdown += [head, "|" + "---|" * text_columns + "---:|" * numbers, *body, ""]
        head, *body = (" & ".join(map(_latex, line)) + r" \\" for line in lines)
        opening = rf"\begin{{tabular}}{{{'l' * text_columns}{'r' * numbers}}}"
        latex += [opening, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    write_text(folder / f"{name}.md", "\n".join(markdown))
    write_text(folder / f"{name}.tex", "\n".join(latex))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)
