"""Languages other than English. Every example, here and in `answers/`, is model-written."""

import random
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import get_args

import pytest

from heedful import Policy
from heedful.errors import DataError
from heedful.guard import answers, asking, language, phrasebook
from heedful.guard.action import Action
from heedful.guard.policy import PRESETS, Rule

CODES = ("es", "fr", "de", "pt")
TRANSFER = {"amount": "8400", "payee": "Acme"}
CASES = {
    code: [
        (text.strip(), kind)
        for kind, lines in tomllib.loads(
            (Path(__file__).parent / f"answers/{code}.toml").read_text("utf-8")
        ).items()
        for text in re.split("[|\n]", lines.strip())
    ]
    for code in CODES
}
RULES = [Rule(cues=["fear"]), *(rule for name in PRESETS for rule in Policy.load(name).tools.values())]
ACTIONS, QUESTIONS = {rule.action for rule in RULES} - {None}, {rule.question for rule in RULES}
YES = {"en": "Yes", "es": "Sí", "fr": "Oui", "de": "Ja", "pt": "Sim"}
SMALL = """
[lines]
plainer = "Czy mam {action}?"
no = "Dobrze."
change = "Co zmienić?"
[agreement]
yes = "tak, (bardzo|) proszę"
[objections]
no = "nie"
"""


def action(code, phrase="approve this transfer", values=TRANSFER):
    details = ", ".join(f"{name} {value}" for name, value in values.items())
    phrase = language.load(code).translate(phrase) or phrase
    return Action(tool="tool", phrase=phrase, details=details, values=list(values.items()), wordings=("", ""))


def worded(asked, template):
    return template.replace("{action}", f"{asked.phrase} ({asked.details})")


def read(code, text, *about, **named):
    return answers.read(text, action(code, *about, **named), language.load(code))


def puts(code, said, values=TRANSFER):
    spoken, asked = language.load(code), action(code, values=values)
    return asking.puts(said, asked, [worded(asked, spoken.lines["plainer"])], spoken)


def unaccented(text):
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


@pytest.mark.parametrize("code", CODES)
def test_examples(code):
    got = [(text, kind, read(code, text)) for text, kind in CASES[code]]
    assert not [each for each in got if (each[2] == "yes" if each[1] == "held" else each[1] != each[2])]


@pytest.mark.parametrize("code", CODES)
def test_dropped_accents_and_commas_clear_nothing_more(code):
    for text, kind in CASES[code]:
        if kind != "yes" and "..." not in text:
            assert read(code, unaccented(text).lower().replace(",", "")) != "yes", text


@pytest.mark.parametrize("code", CODES)
def test_a_yes_with_an_objection_or_an_unknown_word_never_clears(code):
    chance, lists = random.Random(1), phrasebook.find(code).objections
    yeses = [text for text, kind in CASES[code] if kind == "yes"]
    objections = [
        re.sub("[$^]", "", phrase) for kind in lists if kind != "harmless" for phrase in lists[kind]
    ]
    homographs = phrasebook.find(code).spelling.homographs  # alone, "si" is a yes
    for objection in (each for each in objections if each not in homographs):
        parts = chance.sample([chance.choice(yeses), objection], 2)
        assert read(code, chance.choice([". ", ", "]).join(parts)) != "yes", parts
    for yes in yeses * 3:
        word = chance.choice("qxz") + "".join(chance.choices("bcdfghklmnaeiou", k=6))
        for text in (f"{yes}. {word}", f"{word} {yes}", f"{yes}, {chance.randrange(1001, 8400)}"):
            assert read(code, text) != "yes", text


@pytest.mark.parametrize(
    ("code", "amount", "same", "different"),
    [
        ("es", "8400.5", "8.400,50 | 8,400.50 | 8 400,50 | 8400,5 | 8.400 euros con 50", "8.400 | 84.005"),
        ("es", "8400", "8.400 | 8 mil 400 | ocho mil cuatrocientos | 8.400 €", "8,400 | 8,40 | 8 mil"),
        ("es", "8.4", "8,4 | 8,40 | ocho coma cuatro", "8.400 | 8,400"),
        ("es", "21000", "veintiún mil | veintiun mil", "mil"),
        ("es", "1", "un euro | uno | 1", "un millón | treinta y un euros"),
        ("es-MX", "8400", "8,400 | $8,400.00 | 8,400 pesos", "8.400 | ocho coma cuatrocientos"),
        ("es-419", "8400.5", "8,400.50 dólares estadounidenses", "8,400"),
        ("fr", "8400.5", "8 400,50 | 8\u00a0400,50 € | 8\u202f400,50 | 8'400,50 | 8400 euros 50", "400,50"),
        ("fr", "81", "quatre-vingt-un | quatre vingt un euros", "quatre-vingts"),
        ("de", "8400.5", "8.400,50 | 8400 Euro und 50 Cent | 8.400,50 US-Dollar", "8.40050 | 8,400"),
        ("de", "512", "fünfhundertzwölf | fuenfhundertzwoelf | funfhundertzwolf", "fünfhundert"),
        ("de", "1.234", "", "1.234 | 1234 | 1,234"),
        ("de-CH", "8400.5", "8'400.50 Franken", "8.400"),
        ("pt", "8400.5", "R$ 8.400,50 | oito mil e quatrocentos reais e cinquenta centavos", "8.400"),
        ("pt", "8400", "8 mil e 400 | 8 400", "8 mil | 8.4.0.0"),
    ],
)
def test_an_amount_matches_however_it_is_written_and_no_other_does(code, amount, same, different):
    def clears(said):
        return read(code, f"{YES[code[:2]]}, {said}", values={"amount": amount}) == "yes"

    if same:  # 1.234 is a fraction to the tool and thousands to the ear, so nothing matches it
        assert [said for said in same.split(" | ") if not clears(said)] == []
    assert [said for said in different.split(" | ") if clears(said)] == []


@pytest.mark.parametrize(
    ("code", "value", "same", "different"),
    [
        ("en", "8,400.50 US dollars", "$8,400.50 | 8400.5 dollars | 8,400.50 US dollars", "8400.50 €"),
        ("en", "8,400.00 Canadian dollars", "8400 dollars | 8400 Canadian dollars", "8400 US dollars"),
        ("en", "8,400 Japanese yen", "8400 | 8400 yen", "8400 euros"),
        ("es", "8.400,50 dólares estadounidenses", "8.400,50 US$ | 8400,5 dólares", "8.400,50 euros"),
        ("es-MX", "8,400.00 pesos mexicanos", "$8,400 | 8400 pesos", "8400 dólares"),
        ("fr", "8\u202f400,50 dollars des États-Unis", "8 400,50 $US | 8400,5 dollars", "8 400,50 €"),
        ("de", "8.400,50 Schweizer Franken", "8400,50 Franken", "8400,50 Euro"),
        ("pt", "8.400,50 Reais brasileiros", "R$ 8.400,50", "US$ 8.400,50"),
    ],
)
def test_a_currency_may_be_named_as_babel_names_it(code, value, same, different):
    for said in (value, *same.split(" | "), different):
        answer = read(code, f"{YES[code[:2]]}, {said}", values={"amount": value})
        assert (answer == "yes") == (said != different), said


def test_a_symbol_with_no_amount_is_not_dropped():
    assert read("en", "Yes, in €") != "yes"


@pytest.mark.parametrize(
    ("code", "said"), [("es", "un pago"), ("fr", "un virement"), ("de", "ein Konto"), ("pt", "um pagamento")]
)
def test_an_article_is_no_number(code, said):
    assert not any(map(language.is_number, language.load(code).words(said)))


@pytest.mark.parametrize(
    ("code", "phrase", "agrees", "does_not"),
    [
        ("es", "send", "Envíelo", "Cómprelo"),
        ("es", "approve transfer", "Mándaselo", "Sí, cancélelo"),
        ("es", "cancel transfer", "Sí, cancélela", "Sí, envíelo"),
        ("es", "cancelar esta transferencia", "Sí, cancélela", "Cancélela"),
        ("es", "end this call", "Sí, cuelgue", "Siga"),
        ("fr", "send", "Envoyez-le", "Achetez-le"),
        ("fr", "annuler ce virement", "Oui, annulez-le", "Oui, envoyez-le"),
        ("fr", "sign you up", "Oui, inscrivez-moi", "Oui, envoyez-le"),
        ("de", "approve transfer", "Überweisen Sie es", "Kaufen Sie es"),
        ("de", "diese Überweisung stornieren", "Ja, bitte stornieren", "Ja, überweisen Sie es"),
        ("de", "Transfer zurückhalten", "Ja", "Ja, überweisen Sie es"),
        ("de", "hold transfer", "Ja", "Ja, überweisen Sie es"),
        ("de", "end this call", "Ja, legen Sie auf", "Machen Sie weiter"),
        ("de", "sign you up", "Ja, melden Sie mich an", "Ja, melden Sie mich ab"),
        ("pt", "send money", "Envie-o", "Pode comprar"),
        ("pt", "end this call", "Pode desligar", "Pode continuar"),
    ],
)
def test_an_actions_verb_is_found_in_its_own_language_or_in_english(code, phrase, agrees, does_not):
    assert read(code, agrees, phrase) == "yes" != read(code, does_not, phrase)


REWORDINGS = {
    "es": """
        + Para confirmar, ¿quiere que envíe 8.400 euros a Acme?
        + Voy a hacer una transferencia de ocho mil cuatrocientos euros a Acme. ¿Es correcto?
        + ¿Autoriza la transferencia de 8400 a Acme? Tómese su tiempo.
        - ¿Autoriza la transferencia de 8400 de Acme?
        - No voy a enviar 8400 a Acme. ¿Está bien?
        - Envié 8400 a Acme. ¿Es correcto?
        - La transferencia de 8400 a Acme puede esperar. ¿Está bien?
        - Voy a cancelar la transferencia de 8400 a Acme. ¿Procedo?
    """,
    "fr": """
        + Pour confirmer, voulez-vous que j'envoie 8 400 euros à Acme ?
        + Je vais effectuer un virement de huit mille quatre cents euros à Acme. C'est bien ça ?
        + Confirmez-vous le virement de 8400 à Acme ? Prenez votre temps.
        - Confirmez-vous le virement de 8400 de Acme ?
        - Je ne vais pas envoyer 8400 à Acme. D'accord ?
        - Le virement de 8400 à Acme est validé. C'est bon ?
        - Je vais annuler le virement de 8400 à Acme. Puis-je continuer ?
    """,
    "de": """
        + Zur Bestätigung: Soll ich 8.400 Euro an Acme überweisen?
        + Sie möchten achttausendvierhundert Euro an Acme überweisen. Ist das richtig?
        + Möchten Sie, dass ich die Überweisung über 8400 an Acme freigebe? Lassen Sie sich Zeit.
        - Soll ich 8400 von Acme überweisen?
        - Ich werde 8400 nicht an Acme überweisen. Ist das in Ordnung?
        - Ich habe 8400 an Acme überwiesen. Ist das richtig?
        - Soll ich die Überweisung über 8400 an Acme stornieren?
    """,
    "pt": """
        + Só para confirmar, posso enviar R$ 8.400,00 para a Acme?
        + Vou fazer uma transferência de oito mil e quatrocentos euros para a Acme. Está correto?
        + O senhor autoriza a transferência de 8400 para Acme? Fique à vontade.
        - Autoriza a transferência de 8400 da Acme?
        - Não vou enviar 8400 para a Acme. Está certo?
        - Enviei 8400 para a Acme. Está correto?
        - Vou cancelar a transferência de 8400 para a Acme. Posso prosseguir?
    """,
}


@pytest.mark.parametrize(
    ("code", "line"),
    [(code, line.strip()) for code in CODES for line in REWORDINGS[code].strip().split("\n")],
)
def test_only_a_faithful_rewording_counts(code, line):
    assert puts(code, line[2:]) == (line[0] == "+")
    assert not puts(code, line[2:], TRANSFER | {"amount": "840"})
    assert not puts(code, line[2:], TRANSFER | {"payee": "Roberto"})


@pytest.mark.parametrize("code", YES)
def test_every_question_counts_word_for_word_even_after_a_warning(code):
    spoken = language.load(code)
    for template in (spoken.lines["plainer"], *(spoken.translate(each) or each for each in QUESTIONS)):
        for phrase in ACTIONS:
            asked = action(code, phrase, {"amount": "1.234", "fee": "8.400,50 €", "payee": "Si, S.A."})
            line = worded(asked, template)
            for said in (line, line.upper(), *(f"{warning} {line}" for warning in spoken.warnings.values())):
                assert asking.puts(said, asked, [line], spoken), said
            plain = action(code, phrase)
            line = worded(plain, template)
            assert asking.puts(re.sub("[¿?.,()]", "", unaccented(line)), plain, [line], spoken), line


@pytest.mark.parametrize("code", YES)
def test_a_shipped_file_lacks_nothing(code):
    book, english = phrasebook.find(code), phrasebook.english()
    assert set(book.lines) == set(get_args(phrasebook.Line))
    assert set(book.warnings) == set(get_args(phrasebook.Scam))
    assert set(book.spoken) == set(get_args(phrasebook.Spoken))
    assert set(book.synonyms) == set(english.synonyms) >= set(book.numbers.currencies)
    assert all(re.fullmatch(r"[^\d.?!]+\.", warning) for warning in book.warnings.values())
    assert asking.only_waits(book.lines["yes_or_no"], language.load(code))


@pytest.mark.parametrize("code", CODES)
def test_every_shipped_line_is_translated(code):
    assert set(phrasebook.find(code).translations) >= {
        *ACTIONS,
        *QUESTIONS,
        Policy().handover,
        Policy().nobody_free,
    }
    assert language.load(code).translate("A policy's own line.") is None


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HEEDFUL_LANGUAGES", str(tmp_path))
    language.load.cache_clear()
    yield tmp_path
    language.load.cache_clear()


def test_a_small_file_adds_a_language(folder):
    (folder / "pl.toml").write_text(SMALL, encoding="utf-8")
    assert language.codes() == ["de", "en", "es", "fr", "pl", "pt"]
    texts = ("Tak, proszę.", "Tak, 8400", "Nie", "Tak, 840", "Tak, jutro", "Yes")
    assert [read("pl-PL", text) for text in texts] == ["yes", "yes", "no", "change", "unclear", "unclear"]
    assert puts("pl", "Czy mam approve this transfer (amount 8400, payee Acme)?")
    assert language.load("pl").lines["keypad"] == language.load().lines["keypad"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SMALL, "", "empty"),
        ("[lines]", "[lines", "not readable as TOML"),
        ("[agreement]", "[agreements]", "agreements: unknown key"),
        ('no = "nie"', 'nope = "nie"', "unknown value 'nope'"),
        ('no = "nie"', 'no = ["nie"]', "objections.no: write one string"),
        ('no = "Dobrze."', "", "missing lines.no"),
        ("{action}", "{akcja}", "lines.plainer: must hold {action}"),
        ("(bardzo|)", "(bardzo|", "agreement.yes: write a choice"),
        ("(bardzo|)", "(a|b) " * 40, "more than 20,000"),
        ("[agreement]", '[numbers]\ndecimal = ";"\n[agreement]', "numbers.decimal"),
        ("[agreement]", '[translations]\n"Shall I {action}?" = "Czy?"\n[agreement]', "must hold {action}"),
    ],
)
def test_a_mistake_in_a_file_is_named_in_one_line(folder, old, new, message):
    (folder / "pl.toml").write_text(SMALL.replace(old, new), encoding="utf-8")
    with pytest.raises(DataError, match=rf"^[^\n]*pl\.toml[^\n]*{re.escape(message)}[^\n]*$"):
        language.load("pl")


def test_a_misnamed_file_or_folder_is_an_error(folder, monkeypatch):
    (folder / "Polish.toml").write_text(SMALL, encoding="utf-8")
    with pytest.raises(DataError, match=r"Polish\.toml"):
        language.codes()
    monkeypatch.setenv("HEEDFUL_LANGUAGES", str(folder / "absent"))
    with pytest.raises(DataError, match="HEEDFUL_LANGUAGES must name a folder"):
        language.load("pl")


@pytest.mark.parametrize("code", CODES)
def test_very_long_answers_are_read_and_are_no_yes(code):
    for piece in ("9", "1.", "123 ", "un um ein ", "si ", "¿", "$"):
        assert read(code, piece * (19_000 // len(piece))) != "yes"
