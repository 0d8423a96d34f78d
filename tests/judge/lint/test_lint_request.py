"""The rules that start from the request, in English and Chinese."""

import random

import pytest

from callaudit.calls.gold import Gold
from callaudit.calls.item import Conventions, Item, Message, Turn
from callaudit.calls.parsing import parse_call
from callaudit.calls.tool import Tool
from callaudit.judge.lint.checking import examine, examine_all
from callaudit.judge.lint.remedies import with_fixes
from callaudit.judge.lint.turn import LintedTurn


def tool(name, about="", required=1, /, **parameters):
    """A parameter is "type: description", or a list of members. The first `required` are required."""
    properties = {
        key: {"type": "string", "enum": spec}
        if isinstance(spec, list)
        else {"type": spec.partition(":")[0], "description": spec.partition(": ")[2]}
        for key, spec in parameters.items()
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)[:required]}
    return Tool(name=name, description=about, parameters=schema)


TOOLS = (
    tool("fence_cost", "", 2, length="number: How long, in metres.", height="number: How high, in metres."),
    tool("start_timer", seconds="integer"),
    tool("heat_oven", temperature="number: The temperature in Celsius."),
    tool("ship_parcel", "寄包裹", weight="number: 重量，单位：克"),
    tool("loan_payment", rate="number: The yearly rate, as a decimal."),
    tool("get_order", order_id="string"),
    tool("cancel_order", order_id="string"),
    tool("lookup_contact", name="string"),
    tool("delete_contact", name="string"),
    tool("get_weather", "查询天气", city="string"),
    tool("book_taxi", "预约出租车", destination="string"),
    tool("find_trains", "", 2, origin="string", destination="string", seat=["standard", "sleeper"]),
    tool("find_buses", "", 2, a="string: 出发城市", b="string: 到达城市"),
    tool("convert_money", "", 3, amount="number", from_currency="string", to_currency="string"),
    tool("find_flats", "", 0, min_price="integer", max_price="integer", bedrooms="integer"),
    tool("rent_car", "", 2, start_date="string", end_date="string"),
    tool("find_hotel", city="string", guests="integer", breakfast="boolean", date="string"),
    tool("order_noodles", dish="string", coriander="boolean: 是否加香菜"),
    tool("plan_route", to="string", avoid_tolls="boolean"),
    tool("suggest_meal", cuisine=["Thai", "Greek", "川菜", "粤菜"]),
    tool("invite", people="array"),
)


def linted(request, calls):
    gold = Gold.of(parse_call(call) for call in calls.split("; ") if call)
    turns = (Turn(end=1, gold=gold, tools=TOOLS),)
    item = Item(id="0", source="", messages=(Message(role="user", content=request),), turns=turns)
    return LintedTurn(item, 0, [gold], Conventions())


def findings(request, calls):
    return with_fixes(linted(request, calls))


def hints(request, calls):
    return examine(linted(request, calls).item, 0, Conventions()).hints


def cases(text):
    """Three lines each: the rule with the request, the wrong gold, and the right one."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return [(*lines[at].split(": ", 1), *lines[at + 1 : at + 3]) for at in range(0, len(lines), 3)]


MENDED = cases("""
unconverted_unit: A fence 10 feet long and 5 feet high
    fence_cost(length=10, height=5)
    fence_cost(length=3.048, height=1.524)
unconverted_unit: Price a 10 by 5 ft fence
    fence_cost(length=10, height=5)
    fence_cost(length=3.048, height=1.524)
unconverted_unit: Time my eggs for seven minutes
    start_timer(seconds=7)
    start_timer(seconds=420)
unconverted_unit: Heat it to 392°F
    heat_oven(temperature=392)
    heat_oven(temperature=200)
unconverted_unit: 寄一个三公斤的包裹
    ship_parcel(weight=3)
    ship_parcel(weight=3000)
unconverted_unit: 计时十分钟
    start_timer(seconds=10)
    start_timer(seconds=600)
unconverted_unit: What do I pay at 4%?
    loan_payment(rate=4)
    loan_payment(rate=0.04)
swapped_values: Trains to Graz from Linz
    find_trains(origin="Graz", destination="Linz")
    find_trains(origin="Linz", destination="Graz")
swapped_values: Linz to Graz by train
    find_trains(origin="Graz", destination="Linz")
    find_trains(origin="Linz", destination="Graz")
swapped_values: 从西安到兰州的火车
    find_trains(origin="兰州", destination="西安")
    find_trains(origin="西安", destination="兰州")
swapped_values: 西安出发去兰州的大巴
    find_buses(a="兰州", b="西安")
    find_buses(a="西安", b="兰州")
swapped_values: Change 90 NOK into SEK
    convert_money(amount=90, from_currency="SEK", to_currency="NOK")
    convert_money(amount=90, from_currency="NOK", to_currency="SEK")
swapped_values: Flats between 700 and 900
    find_flats(min_price=900, max_price=700)
    find_flats(min_price=700, max_price=900)
swapped_values: A car from May 3, 2031 to May 9, 2031
    rent_car(start_date="2031-05-09", end_date="2031-05-03")
    rent_car(start_date="2031-05-03", end_date="2031-05-09")
swapped_values: A fence of length 9 and height 3
    fence_cost(length=3, height=9)
    fence_cost(length=9, height=3)
negated_value: A hotel in Turku, without breakfast
    find_hotel(city="Turku", breakfast=True)
    find_hotel(city="Turku", breakfast=False)
negated_value: A hotel in Turku with breakfast
    find_hotel(city="Turku", breakfast=False)
    find_hotel(city="Turku", breakfast=True)
negated_value: 找一家西安的酒店，不要早餐
    find_hotel(city="西安", breakfast=True)
    find_hotel(city="西安", breakfast=False)
negated_value: 来一碗牛肉面，不加香菜
    order_noodles(dish="牛肉面", coriander=True)
    order_noodles(dish="牛肉面", coriander=False)
negated_value: A route to Ghent with no tolls
    plan_route(to="Ghent", avoid_tolls=False)
    plan_route(to="Ghent", avoid_tolls=True)
unused_value: A hotel in Turku for 3 guests
    find_hotel(city="Turku")
    find_hotel(city="Turku", guests=3)
unused_value: 找一家西安的酒店，三个人住
    find_hotel(city="西安")
    find_hotel(city="西安", guests=3)
contradicted_value: Flats with 3 bedrooms
    find_flats(bedrooms=4)
    find_flats(bedrooms=3)
""")

FOUND = cases("""
action_not_taken: Please cancel order K-81.
    get_order(order_id="K-81")
    cancel_order(order_id="K-81")
action_not_taken: I'd like to call off order K-81.
    get_order(order_id="K-81")
    cancel_order(order_id="K-81")
action_not_taken: I want order K-81 cancelled.
    get_order(order_id="K-81")
    cancel_order(order_id="K-81")
action_not_taken: Remove Ingrid from my phone
    lookup_contact(name="Ingrid")
    delete_contact(name="Ingrid")
action_not_taken: 帮我取消订单K-81
    get_order(order_id="K-81")
    cancel_order(order_id="K-81")
action_not_taken: 把联系人王芳删掉
    lookup_contact(name="王芳")
    delete_contact(name="王芳")
action_not_taken: Get the weather in Turku and book a taxi to Naantali
    get_weather(city="Turku")
    get_weather(city="Turku"); book_taxi(destination="Naantali")
unused_request: Book a taxi to Naantali, and tell me the weather in Turku
    book_taxi(destination="Naantali")
    get_weather(city="Turku"); book_taxi(destination="Naantali")
unused_request: 预约出租车去机场，然后查一下西安的天气
    book_taxi(destination="机场")
    get_weather(city="西安"); book_taxi(destination="机场")
unused_value: The weather in Turku and Oulu?
    get_weather(city="Turku")
    get_weather(city="Turku"); get_weather(city="Oulu")
unused_value: 查一下西安和兰州的天气
    get_weather(city="西安")
    get_weather(city="西安"); get_weather(city="兰州")
unused_value: 查一下西安和兰州的天气
    get_weather(city="兰州")
    get_weather(city="西安"); get_weather(city="兰州")
unused_value: Cancel orders K-81 and K-95
    cancel_order(order_id="K-81")
    cancel_order(order_id="K-81"); cancel_order(order_id="K-95")
unused_value: Invite Ada, Bo and Cyrus
    invite(people=["Ada", "Bo"])
    invite(people=["Ada", "Bo", "Cyrus"])
unused_value: A sleeper from Linz to Graz
    find_trains(origin="Linz", destination="Graz")
    find_trains(origin="Linz", destination="Graz", seat="sleeper")
unused_value: A hotel in Turku on 2031-05-03
    find_hotel(city="Turku")
    find_hotel(city="Turku", date="2031-05-03")
unused_value: A hotel in Turku with breakfast
    find_hotel(city="Turku")
    find_hotel(city="Turku", breakfast=True)
negated_value: Dinner, anything but Thai
    suggest_meal(cuisine="Thai")
    suggest_meal(cuisine="Greek")
negated_value: 不要川菜，来点粤菜
    suggest_meal(cuisine="川菜")
    suggest_meal(cuisine="粤菜")
superseded_value: The weather in Turku. Sorry, I meant Oulu.
    get_weather(city="Turku")
    get_weather(city="Oulu")
superseded_value: 查西安的天气，不对，改成兰州
    get_weather(city="西安")
    get_weather(city="兰州")
superseded_value: Flats with 2 bedrooms. Actually, make it 3.
    find_flats(bedrooms=2)
    find_flats(bedrooms=3)
""")


@pytest.mark.parametrize(("rule", "said", "wrong", "right"), MENDED + FOUND)
def test_the_wrong_gold_is_found_and_the_right_one_is_not(rule, said, wrong, right):
    assert {finding.rule for finding in findings(said, wrong)} == {rule}
    assert findings(said, right) == []


@pytest.mark.parametrize(("rule", "said", "wrong", "right"), MENDED)
def test_the_right_gold_is_offered(rule, said, wrong, right):
    fixes = [finding.fix and finding.fix.example() for finding in findings(said, wrong)]
    assert fixes and all(fix == linted(said, right).gold.example() for fix in fixes)


def test_the_tool_that_is_never_called_is_named():
    (finding,) = findings("Cancel K-81 and K-95.", 'get_order(order_id="K-81"); get_order(order_id="K-95")')
    assert "cancel_order is never called" in finding.message


@pytest.mark.parametrize(
    ("said", "calls"),
    [
        ("Don't cancel order K-81, just show it.", 'get_order(order_id="K-81")'),
        ("Was order K-81 cancelled?", 'get_order(order_id="K-81")'),
        ("Show order K-81 before I cancel it.", 'get_order(order_id="K-81")'),
        ("先别取消订单K-81，看看就行", 'get_order(order_id="K-81")'),
        ("A fence 10 m long and 2 m high", "fence_cost(length=10, height=2)"),
        ("A hotel in Turku. I don't care about breakfast.", 'find_hotel(city="Turku")'),
        ("A hotel in Turku, and don't forget breakfast", 'find_hotel(city="Turku", breakfast=True)'),
        ("Flats with more than 3 bedrooms", "find_flats(bedrooms=4)"),
        ("Show order no K-81", 'get_order(order_id="K-81")'),
        ("Hi, I am Ingrid. The weather in Turku, Finland?", 'get_weather(city="Turku")'),
        ("西安的天气和温度怎么样", 'get_weather(city="西安")'),
    ],
)
def test_a_sound_gold_has_no_finding(said, calls):
    assert findings(said, calls) == []


@pytest.mark.parametrize(
    ("hint", "said", "calls"),
    [
        ("cut_short", "The weather in Santa Cruz", 'get_weather(city="Santa")'),
        ("other_value_unused", "The weather in Seattle", 'get_weather(city="Settle")'),
        ("unused_alike", "The weather in Turku. And what is it like in Oulu?", 'get_weather(city="Turku")'),
        ("misplaced_value", "Invite 3, 5 and 8", "invite(people=[8, 5, 3])"),
        ("other_value_unused", "Invite 3 and 5", "invite(people=[3, 5, 9])"),
        ("uncalled_tool", "The weather in Turku", ""),
        (
            "misplaced_value",
            "A hotel in Turku for 3 guests, and one in Oulu for 5 guests",
            'find_hotel(city="Turku", guests=5); find_hotel(city="Oulu", guests=3)',
        ),
    ],
)
def test_a_weaker_doubt_is_a_hint(hint, said, calls):
    assert hint in hints(said, calls)


@pytest.mark.parametrize(("answer", "state"), [("Yes, please.", True), ("No.", False), ("不用了", False)])
def test_a_bare_answer_sets_the_one_switch(answer, state):
    for breakfast in (True, False):
        item = linted("", f'find_hotel(city="Turku", breakfast={breakfast})').item
        said = [("user", "A hotel in Turku"), ("assistant", "With breakfast?"), ("user", answer)]
        messages = tuple(Message(role=role, content=content) for role, content in said)
        item = item.replace(messages=messages, turns=(item.turns[0].replace(end=3),))
        assert ("doubtful_switch" in examine(item, 0, Conventions()).hints) is (breakfast is not state)


def test_no_mixture_of_requests_and_golds_makes_lint_fail():
    chance = random.Random(0)
    known = MENDED + FOUND
    words = [word for case in known for word in case[1].split()] + [
        "'",
        "0",
        "1e99",
        "9" * 40,
        "İ",
        "0.",
        "$",
    ]
    for _ in range(500):
        said = chance.choice([" ", ""]).join(chance.choices(words, k=chance.randint(0, 20)))
        calls = "; ".join(case[2] for case in chance.sample(known, chance.randint(0, 3)))
        assert [one.message for one in findings(said, calls) if one.rule == "not_checked"] == [], said


def test_turns_that_are_linted_together_get_what_each_gets_alone():
    def failing(turn):
        yield []
        raise ValueError("our own fault")

    kinds = [
        ("Trains from Oslo to Bergen.", "find_trains(origin='Bergen', destination='Oslo')", None),
        ("Get the weather in Oslo.", "", None),
        ("Set a timer for 5 minutes.", "start_timer(seconds=5)", failing),
        ("Set a timer for 5 seconds.", "start_timer(seconds=5)", None),
    ]
    turns = [(linted(request, calls), further) for request, calls, further in kinds * 30]
    together = list(examine_all(turns))
    assert together == [examine(turn.item, 0, Conventions(), None, further) for turn, further in turns]
    assert [[one.rule for one in result.findings] for result in together[-4:]] == [
        ["swapped_values"],
        [],
        ["unconverted_unit", "not_checked"],
        [],
    ]
