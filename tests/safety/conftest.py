def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    counts = [dict(report.user_properties).get("crash points") for report in reports]
    for line in sorted(filter(None, counts)):
        terminalreporter.write_line(line)
