"""Draws the downtime of each method as an SVG bar chart."""

METHODS = ("plain restart", "migrate", "pre-copy, then checksum", "stop, then rsync")
_LEFT, _BAR, _ROW = 190, 440, 32


def downtime_chart(figures):
    longest = max(figures[method] for method in METHODS)
    rows = []
    for row, method in enumerate(METHODS):
        top, width = 44 + row * _ROW, _BAR * figures[method] / longest
        colour = "#1f7a4d" if method == "migrate" else "#9aa7b5"
        rows.append(
            f'<text x="{_LEFT - 10}" y="{top + 16}" text-anchor="end">{method}</text>'
            f'<rect x="{_LEFT}" y="{top}" width="{width:.1f}" height="22" fill="{colour}"/>'
            f'<text x="{_LEFT + width + 8:.1f}" y="{top + 16}">{figures[method]:.1f} s</text>\n'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{52 + len(rows) * _ROW}" '
        'font-family="sans-serif" font-size="14">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
        '<text x="12" y="24" font-weight="bold">Downtime seen by a writing pod: 100,000 files and '
        f"2 GiB</text>\n{''.join(rows)}</svg>\n"
    )
