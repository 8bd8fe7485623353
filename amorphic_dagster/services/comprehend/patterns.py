"""English dates, amounts and personal details that have a shape. Every repetition that can fail is bounded."""

from amorphic_dagster.services.comprehend.spans import any_of, rules

_MONTH = any_of(
    "January February March April May June July August September October November December "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
_DIGIT_WORD = any_of("zero one two three four five six seven eight nine")
NUMBER_WORD = any_of(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand"
)
_ORDINAL = r"(?:(?:twenty|thirty)[ -])?" + any_of(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth"
)
_DAY = rf"(?:\d\d?(?:st|nd|rd|th)?|{_ORDINAL})"
_YEAR = rf"(?:,?\s{{1,2}}(?:\d{{4}}|(?:nineteen|twenty|two\sthousand)(?:[ -](?:oh|and|{NUMBER_WORD})){{1,3}})\b)"
DATE = (
    rf"\b(?:{_DAY}\s(?:of\s)?{_MONTH}\b{_YEAR}?|{_MONTH}\.?\s(?:the\s)?{_DAY}\b{_YEAR}?|{_MONTH}{_YEAR}"
    r"|\d{4}-\d\d-\d\d(?!\d)|\d\d?(?P<mark>[/.-])\d\d?(?P=mark)(?:\d{4}|\d\d)\b)"
)
_AMOUNT = r"\d{1,15}(?:,\d{3}){0,5}(?:\.\d{1,9})?(?:\s(?:thousand|million|billion|trillion)\b)?"
_UNIT = any_of("percent dollars euros pounds cents kg km miles tons years months weeks days hours minutes")

ENTITY_RULES = rules(
    ("DATE", DATE),
    ("DATE", r"\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|yesterday|today|tomorrow)\b"),
    ("DATE", r"\b(?:in|since|until|during)\s(?P<it>(?:1[5-9]|20)\d\d)\b"),
    ("QUANTITY", rf"(?:[$€£¥]|\b(?:USD|EUR|GBP)\s?){_AMOUNT}|\b{_AMOUNT}\s?(?:%|{_UNIT}\b)"),
)

# A number as it is written or spoken: "4111 1111", "4, 1, 1", "double five oh one", "forty-two".
_GAP = r"[\s,.()/–-]{1,4}"
_PART = rf"(?:\d+|{NUMBER_WORD})\b"
_FILLER = rf"(?:(?:oh|o|double|triple|dash|and|uh|um){_GAP}){{0,3}}"
_FIRST = rf"(?:(?:oh|double|triple){_GAP}){{0,2}}{_PART}"
_NEXT = rf"(?:{_GAP}{_FILLER}{_PART}|{_GAP}oh\b)"
_NUMBER = rf"(?:[+(]{{1,2}}|\b){_FIRST}{_NEXT}*"
_CODE = r"(?=[a-z-]{0,12}\d)[a-z\d][a-z\d-]{2,40}\b"
_CAPITAL = r"(?-i:[A-ZÀ-ÖØ-Þ][^\W\d_]{0,30}(?:['’-][^\W\d_]{2,30})?)"
_STREET = any_of(
    "street st avenue ave road rd boulevard blvd lane ln drive dr court ct place pl square sq terrace way highway hwy "
    "parkway circle crescent close trail alley plaza gardens row"
)
_PLAIN_STREET = any_of("street avenue road boulevard lane terrace parkway crescent")
_FLAT = rf"(?:\.?,?\s(?:apartment|apt\.?|suite|unit|flat|#)\s?(?:\d{{1,6}}[a-z]?\b|{_PART}(?:[ -]{_PART}){{0,3}}))?"
_TOWN = rf"(?:,\s{{1,2}}{_CAPITAL}(?:\s{_CAPITAL}){{0,2}}){{0,2}}(?:,?\s\d{{5}}(?:-\d{{4}})?\b)?"
_HOUSE = rf"\b(?:\d{{1,6}}[a-z]?|{NUMBER_WORD}(?:[ -](?:oh|{NUMBER_WORD})){{0,5}}),?\s{{1,2}}"
_NOT_A_NAME = any_of("and i i'm im from the a an at with my calling here speaking but so of in on is to")
_NAME_WORD = rf"(?!{_NOT_A_NAME}\b)[^\W\d_]{{2,30}}(?:['’-][^\W\d_]{{2,30}})?"
_SPOKEN_DOT = r"(?:\s(?:dot|underscore|dash|hyphen)\s|[._-])"


def _after(cue: str) -> str:
    return rf"\b{cue}\b(?:[\s:#.,]{{1,4}}(?:number|no|code|id|is|was|it's|ends|ending|in|with)\b){{0,4}}[\s:#.,]{{1,4}}"


def _named(kind: str, cues: str) -> tuple[str, str]:
    return kind, rf"{_after(any_of(cues))}(?P<it>{_NUMBER}(?![\w-])|{_CODE})"


# Of two that find the same stretch, the earlier names it.
PII_RULES = rules(
    ("EMAIL", r"(?<![\w.+-])[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"),
    (
        "EMAIL",
        rf"\b\w{{1,40}}(?:{_SPOKEN_DOT}\w{{1,40}}){{0,4}},?\sat\s\w{{1,40}}(?:{_SPOKEN_DOT}\w{{1,40}}){{0,3}}"
        rf"(?:\sdot\s|\.){any_of('com org net edu gov io co uk de info')}\b",
    ),
    ("URL", r"\b(?:https?://|www\.)[^\s<>\"]{0,2000}[\w/]"),
    ("IP_ADDRESS", r"\b(?:\d{1,3}\.){3}\d{1,3}\b"),
    ("MAC_ADDRESS", r"\b(?:[\da-f]{2}:){5}[\da-f]{2}\b"),
    ("INTERNATIONAL_BANK_ACCOUNT_NUMBER", r"(?-i:\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b)"),
    _named("SSN", "ssn social social_security"),
    _named("CREDIT_DEBIT_NUMBER", "card visa mastercard"),
    _named("CREDIT_DEBIT_CVV", "cvv cvc security_code"),
    _named("PIN", "pin passcode"),
    _named("BANK_ROUTING", "routing sort_code"),
    _named("BANK_ACCOUNT_NUMBER", "account"),
    _named("PASSPORT_NUMBER", "passport"),
    _named("DRIVER_ID", "license licence"),
    _named("PHONE", "phone telephone tel mobile cell fax call_me_at call_me_on reach_me_at"),
    _named("ADDRESS", "zip postcode postal p\\.?o\\.?_box"),
    _named("NUMBER", "mrn id record member policy"),
    ("PASSWORD", r"\bpassword(?:\sis:?|\s?[:=])\s{0,2}(?P<it>\S{1,100}(?<![.,]))"),
    ("USERNAME", r"\buser\s?name(?:\sis:?|\s?[:=])\s{0,2}(?P<it>\S{1,100}(?<![.,]))"),
    ("SSN", r"\b\d{3}-\d\d-\d{4}\b"),
    ("CREDIT_DEBIT_NUMBER", r"\b\d{4}(?:[ -]?\d{4}){3}\b|\b3\d{3}[ -]?\d{6}[ -]?\d{5}\b"),
    ("PHONE", r"(?:\+?\b1[ .-])?(?:\(\d{3}\)\s?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b|\+\d(?:[ ()-]{0,2}\d){7,14}\b"),
    ("DATE_TIME", DATE),
    ("AGE", rf"\b(?P<it>\d{{1,3}}|{NUMBER_WORD}(?:[ -]{_DIGIT_WORD})?)[ -]?(?:years?[ -]old|y/?o)\b"),
    ("AGE", r"\baged?:?\s(?P<it>\d{1,3})\b"),
    ("ADDRESS", rf"{_HOUSE}(?:(?:{_CAPITAL}\.?|\d{{1,3}}(?:st|nd|rd|th))\s){{1,4}}{_STREET}\b{_FLAT}{_TOWN}"),
    ("ADDRESS", rf"{_HOUSE}(?:(?!{_NOT_A_NAME}\b)\w{{1,30}}\s){{1,3}}{_PLAIN_STREET}\b{_FLAT}{_TOWN}"),
    ("ADDRESS", rf"\b{_CAPITAL}\s{_PLAIN_STREET}\b"),
    ("ADDRESS", r"(?-i:\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b)"),
    ("NAME", rf"\b(?-i:Mr|Mrs|Ms|Miss|Dr|Doctor|Prof)\.?\s(?P<it>{_CAPITAL}(?: {_CAPITAL}){{0,2}})"),
    ("NAME", rf"\b(?:name\sis|name's|surname\sis)\s(?P<it>{_NAME_WORD}(?: {_NAME_WORD}){{0,2}})"),
    ("NAME", rf"\b(?:name|patient):[ \t]{{0,20}}(?P<it>{_CAPITAL},?(?: {_CAPITAL}){{1,2}})\b(?!:)"),
)

# These find much that is harmless, too.
WIDE_PII_RULES = rules(
    ("NUMBER", rf"(?:[+(]{{1,2}}|\b){_FIRST}{_NEXT}+|\d{{3,}}"),
    ("NUMBER", r"\b(?=[a-z]{0,12}\d{3})[a-z\d]{5,40}\b"),
    ("NAME", r"(?-i:\b[A-Z](?:[-,. ]{1,2}[A-Z]\b){2,})"),  # spelt out
    ("NAME", rf"\b(?:this\sis|I\sam|I'm|speaking\s(?:to|with))\s(?P<it>{_CAPITAL}(?: {_CAPITAL}){{0,2}})"),
    ("ADDRESS", r"\b(?:live[sd]?\s(?:at|on)|address\sis)\s(?P<it>\w{1,30}(?:,?\s(?!and\b)\w{1,30}){0,5})"),
)
