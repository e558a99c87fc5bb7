"""Recommendations for a user or a typed history, with each facet's share."""

import numpy as np
import pytest
from django.core.management import CommandError

from modeling import api, services
from modeling.models import Run
from tests.modeling.test_pages import url


@pytest.mark.parametrize("name", ["serenenhance", "serenenhance-plus"])
def test_shares_divide_an_items_lead_among_the_facets(folder, rows, tmp_path, name):
    api.train(folder(rows), tmp_path, models=[name], epochs=1, folds=1, dimensions=16)
    saved = api.load(tmp_path / f"{name}.safetensors")
    everything = saved.recommend("u001", k=1000)
    best, ids = everything[0], saved.model.catalogue.item_ids.tolist()
    items = np.array([ids.index(each.item_id) for each in everything])
    facets = saved.model.facets(saved.histories.take(np.array([1])), items)[:, 0]
    leads = saved.model.ablations()["Full model"] * (facets[:, 0] - facets.mean(axis=1))
    lead = best.score - np.mean([each.score for each in everything])
    assert list(best.shares) == ["serendipity", "unexpectedness", "relevance"]
    assert list(best.shares.values()) == pytest.approx(leads / lead, abs=1e-3)
    assert everything[-1].shares == {}


def test_the_page_and_the_command_take_a_user_or_a_typed_history(
    command, client_as, imported, rows
):
    imported(rows)
    number = command("train", "toy", "--model", "content", "--folds", 1)["run"]
    client, address = client_as("viewer"), url("recommend", number)
    assert address in client.get(Run.objects.get().get_absolute_url()).text
    assert client.get(address).context["answer"] is None

    page = client.get(address, {"user": "u001", "k": 3})
    assert [int(item["item_id"][1:]) % 6 for item in page.context["answer"]["items"]] == [1] * 3
    assert "The latest 10 of the history's 14 items" in page.text
    assert "&lt;b&gt;Book&lt;/b&gt;" in page.text
    assert "<b>Book" not in page.text

    first, second = rows["item_id"][rows["user_id"] == "u002"][:2]
    typed = [first, f"<B>book</b>  {second}", "<blink>"]
    page = client.post(address, {"history": "\r\n".join(typed)})
    answer = page.context["answer"]
    assert answer["history"] == [f"<b>Book</b> {first}", f"<b>Book</b> {second}"]
    assert {int(item["item_id"][1:]) % 6 for item in answer["items"]} == {2}
    assert "“&lt;blink&gt;” is left out" in page.text
    assert command("recommend", number, "--history", *typed)["items"] == answer["items"]

    for asked, message in [
        ({"user": "nobody"}, "has no user"),
        ({"user": "u001", "history": first}, "either a user or a history"),
        ({"user": "u001", "model": "os:system"}, "Select a valid choice"),
    ]:
        assert message in client.post(address, asked).text
    with pytest.raises(CommandError, match="either a user or a history"):
        command("recommend", number)


def test_a_second_request_is_turned_away_and_a_reranked_list_says_so(
    command, client_as, imported, rows, monkeypatch
):
    imported(rows)
    number = command("train", "toy", "--model", "content+sog", "--folds", 1)["run"]
    client, real, refusals = client_as("viewer"), services.supervise, []

    def while_busy(order):
        refusals.append(client.get(url("recommend", number), {"user": "u002"}).text)
        return real(order)

    monkeypatch.setattr(services, "supervise", while_busy)
    page = client.get(url("recommend", number), {"user": "u001"})
    assert "busy with another recommendation" in refusals[0]
    assert "The re-ranker chose this order" in page.text
    assert "has no facets" not in page.text
