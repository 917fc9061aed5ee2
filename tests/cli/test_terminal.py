from counterplay.cli import terminal


def test_a_table_aligns_numbers_and_wide_letters_and_takes_short_rows(capsys):
    terminal.table(["Name", ">Loss"], [["財務", 5], ["database", 120], ["jump\nhost"]])
    assert capsys.readouterr().out.splitlines() == [
        "Name      Loss",
        "財務         5",
        "database   120",
        "jump",
        "host",
    ]


def test_the_widest_column_wraps_and_loses_no_word(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "PIPED_WIDTH", 20)
    terminal.table(["ID", "Name"], [["T1105", "Ingress Tool Transfer"]])
    assert capsys.readouterr().out.splitlines() == ["ID     Name", "T1105  Ingress Tool", "       Transfer"]
