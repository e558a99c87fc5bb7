"""Each command that reads a table takes the same options, says what it read, and has limits."""

import pytest
from django.core.management import CommandError, get_commands, load_command_class

from urcw.core import limits
from urcw.core.reading import OPTIONS, flag

COMMANDS = ["import_corpus", "import_dataset", "mine", "create_batch", "simulate_crowd", "replay"]
ODD = ["--encoding", "cp437", "--separator", "~", "--header-row", "0"]


def odd_file(path, rows):
    path.write_bytes("".join("~".join(map(str, row)) + "\n" for row in rows).encode("cp437"))
    return path


@pytest.fixture
def corpus(command, tmp_path):
    rows = [(f"u{n}", f"i{n}", "21/11/02", f"I stumbled upon café {n}") for n in range(6)]
    columns = [f"--column={role}={n}" for n, role in enumerate(["user", "item", "time", "text"], 1)]
    path, items = odd_file(tmp_path / "r", rows), odd_file(tmp_path / "i", [("Thé", "i1")])
    options = [*ODD, *columns, "--time-format", "%y/%m/%d", "--items", items]
    options += [option.replace("--", "--items-") for option in ODD]
    options += ["--items-column", "item=2", "--items-column", "title=1"]
    return path, options, command("import_corpus", "cafes", path, *options)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_offers_every_option(name):
    usage = load_command_class(get_commands()[name], name).create_parser("", name).format_help()
    assert [option for option in OPTIONS if flag(option) not in usage] == []


def test_a_corpus_and_a_dataset_follow_the_options_and_say_what_was_read(command, corpus):
    path, options, result = corpus
    assert result["reading"] == [
        "r: CSV in cp437 (text=4, user=1, item=2, time=3). Left empty: rating.",
        "i: CSV in cp437 (item=2, title=1). Left empty: categories.",
    ]
    assert command("mine", "cafes", "--keyword", "café", "--since", "2021-11-02")["matches"] == 6
    dataset = command("import_dataset", "d", path, *options)
    assert (dataset["reviews"], dataset["reading"][1]) == (6, result["reading"][1])


def test_examples_truth_and_votes_follow_the_options(command, corpus, tmp_path):
    path = odd_file(tmp_path / "e", [(n % 2, f"I stumbled upon café {n}") for n in range(6)])
    options = [*ODD, "--column", "label=1", "--column", "text=2"]
    assert command("mine", "cafes", "--examples", path, *options)["matches"] == 6
    command("create_batch", "b", "--corpus", "cafes", "--examples", path, *options)
    crowd = ["--accuracy", "1", "--careless", "0"]
    result = command("simulate_crowd", "b", "--truth", path, *options, *crowd)
    assert (result["seeded_truths"], result["positive"]) == (0, 3)
    votes = odd_file(tmp_path / "v", [(task, who, 1, task) for task in (0, 1) for who in "ab"])
    roles = enumerate(["task", "worker", "label", "gold"], 1)
    result = command("replay", votes, *ODD, *(f"--column={role}={n}" for n, role in roles))
    assert (result["tasks"], result["votes"], result["error"]) == (2, 4, 0.5)


def test_a_second_files_message_names_its_own_option(command, corpus, tmp_path):
    (tmp_path / "meta").write_text("code,title\ni1,Tea\n")
    (tmp_path / "r.csv").write_text("user_id,item_id,text\nu,i1,Fine\n")
    arguments = ["import_corpus", "more", tmp_path / "r.csv", "--items", tmp_path / "meta"]
    with pytest.raises(CommandError, match=r"are: code, title\..*--items-column item=NAME"):
        command(*arguments)
    [note] = command(*arguments, "--items-column", "item=title", "--items-column", "title=code")[
        "notes"
    ]
    assert "meta describes none of the reviews' items" in note


@pytest.mark.parametrize(
    ("arguments", "header", "limit"),
    [
        (["mine", "cafes", "--examples"], "review,label", limits.EXAMPLES),
        (["create_batch", "c", "--corpus", "cafes", "--examples"], "review,label", limits.EXAMPLES),
        (["simulate_crowd", "b", "--truth"], "review,label", limits.TRUTH),
        (["replay"], "task,label,worker,gold", limits.VOTES),
    ],
)
def test_a_side_file_past_its_limit_is_refused(command, corpus, tmp_path, arguments, header, limit):
    command("create_batch", "b", "--corpus", "cafes")
    row = ",".join("1" for _ in header.split(","))
    (tmp_path / "big").write_text("\n".join([header, *[row] * (limit.rows + 1)]))
    with pytest.raises(CommandError, match=f"the limit is {limit.rows:,} rows"):
        command(*arguments, tmp_path / "big")
