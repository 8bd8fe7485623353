import io
import tarfile

import pytest

from amorphic_dagster.errors import BadFile, SetupError, TransientError
from amorphic_dagster.services.comprehend.aws import AwsComprehend
from amorphic_dagster.services.comprehend.local import LocalComprehend
from amorphic_dagster.services.comprehend.pii import PiiFinder
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster.testing import FakeComprehend
from amorphic_dagster_tests.services.text_stubs import found, needs_models, remembering_call, stubbed

TEXT = "😀 The café is closed.\r\n\r\nWe met Angela Merkel in Berlin. Write to ann@example.com today."
SYNCHRONOUS = ["Entities", "KeyPhrases", "Sentiment", "PiiEntities"]


def sentiment(Text, LanguageCode):
    label = "Positive" if "love" in Text else "Negative" if "hate" in Text else "Neutral"
    scores = {name: 0.97 if name == label else 0.01 for name in ("Positive", "Negative", "Neutral", "Mixed")}
    return {"Sentiment": label.upper(), "SentimentScore": scores}


def speaking(code):
    return lambda Text: {"Languages": [{"LanguageCode": "cy", "Score": 0.1}, {"LanguageCode": code, "Score": 0.9}]}


ANSWERS = {
    "detect_dominant_language": speaking("en"),
    "detect_entities": lambda Text, **_: {"Entities": found(Text, "Angela Merkel", Type="PERSON")},
    "detect_pii_entities": lambda Text, **_: {"Entities": found(Text, "ann@example.com", Type="EMAIL")},
    "detect_key_phrases": lambda Text, **_: {"KeyPhrases": found(Text, "Angela Merkel")},
    "detect_sentiment": sentiment,
}


@pytest.fixture
def aws(project):
    return stubbed(AwsComprehend, project, **ANSWERS)


@pytest.fixture
def local(project):
    return LocalComprehend(load_project(project.root))


@pytest.fixture
def fake():
    return FakeComprehend({"Angela Merkel": "PERSON"}, {"ann@example.com": "EMAIL"})


@pytest.fixture(params=[pytest.param("local", marks=needs_models), "aws", "fake"])
def service(request):
    return request.getfixturevalue(request.param)


def test_every_backend_answers_in_one_shape_with_offsets_in_characters(service):
    insights = service.analyze(TEXT, SYNCHRONOUS)
    assert insights.keys() == {"language", "entities", "key_phrases", "sentiment", "pii_entities"}
    assert ("PERSON", "Angela Merkel") in [(item["type"], item["text"]) for item in insights["entities"]]
    assert ("EMAIL", "ann@example.com") in [(item["type"], item["text"]) for item in insights["pii_entities"]]
    assert "Angela Merkel" in [item["text"] for item in insights["key_phrases"]]
    for item in insights["entities"] + insights["pii_entities"] + insights["key_phrases"]:
        assert item.keys() - {"type"} == {"text", "begin_offset", "end_offset", "confidence"}
        assert TEXT[item["begin_offset"] : item["end_offset"]] == item["text"]
    assert (insights["language"], insights["sentiment"]["label"]) == ("en", "NEUTRAL")
    assert sum(insights["sentiment"]["scores"].values()) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(("backend", "repeats"), [pytest.param("local", 90, marks=needs_models), ("aws", 4000)])
def test_a_text_longer_than_one_call_is_read_to_its_end(request, backend, repeats):
    text = "The café is closed for the day. " * repeats + "We met Angela Merkel."
    last = request.getfixturevalue(backend).analyze(text, ["Entities"])["entities"][-1]
    assert (last["text"], last["begin_offset"]) == ("Angela Merkel", text.index("Angela"))


def test_parts_that_disagree_are_mixed_on_aws(aws):
    text = "I love the café. " * 270 + "\n\n" + "I hate the café. " * 270
    assert aws.analyze(text, ["Sentiment"], "en")["sentiment"]["label"] == "MIXED"
    assert aws.client.operations() == ["detect_sentiment"] * 2


def test_a_further_feature_repays_nothing(aws):
    call = remembering_call()
    aws.analyze(TEXT, ["Entities"], call=call)
    aws.analyze(TEXT, ["Entities", "Sentiment"], call=call)
    assert aws.client.operations() == ["detect_dominant_language", "detect_entities", "detect_sentiment"]


def test_a_language_that_a_feature_lacks_fails_before_any_feature_is_paid_for(aws, local):
    text = "Das Haus ist klein und der Hund ist alt."
    aws.client.answers["detect_dominant_language"] = speaking("de")
    with pytest.raises(BadFile, match="PiiEntities on AWS reads en, es, not German"):
        aws.analyze(text, SYNCHRONOUS)
    assert aws.client.operations() == ["detect_dominant_language"]
    with pytest.raises(BadFile, match=r"reads as German.*reads only English"):
        local.analyze(text, SYNCHRONOUS)


@needs_models
@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("It came on Monday. It is excellent and I love it.", "POSITIVE"),
        ("This isn’t good.", "NEGATIVE"),
        ("The meeting is on Tuesday.", "NEUTRAL"),
        ("The food was wonderful but the service was awful.", "MIXED"),
    ],
)
def test_local_sentiment(local, text, label):
    assert local.analyze(text, ["Sentiment"])["sentiment"]["label"] == label


@needs_models
def test_local_topics_tell_two_subjects_apart(local):
    text = "The bank raised rates. Rates worry the bank. The team scored a goal. A goal saved the team. " * 2
    leading = [{term["term"] for term in topic["terms"][:2]} for topic in local.analyze(text, ["Topics"])["topics"]]
    assert sorted(leading, key=min) == [{"bank", "rates"}, {"goal", "team"}]
    assert local.analyze("It is 42.", ["Topics"])["topics"] == []


@needs_models
@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("My name is John Smith. Thanks, John.", "My name is #. Thanks, #."),
        ("and then sarah connor called the office", "and then # called the office"),
        ("Call five five five, oh one double two please.", "Call # please."),
        ("The card is 4, 1, 1, 1. 2222 and the PIN is 7.", "The card is # and the PIN is #."),
        ("Send it to forty two maple street, apartment six today.", "Send it to # today."),
        ("Write to jo dot lee at example dot com or jo@example.org.", "Write to # or #."),
        ("She was born on March third, nineteen eighty two.", "She was born on #."),
        ("We need one more chair for the meeting.", "We need one more chair for the meeting."),
    ],
)
def test_personal_details_are_found_in_a_transcript(project, text, left):
    for begin, end, _, _ in reversed(PiiFinder(load_project(project.root)).spans(text)):
        text = f"{text[:begin]}#{text[end:]}"
    assert text == left


@needs_models
@pytest.mark.parametrize(
    ("text", "feature", "expected"),
    [
        ("Maria Garcia\nMadrid\n555-0100\n42", "PiiEntities", ["Maria Garcia", "Madrid", "555-0100"]),
        ("Next of kin:\nJONES, MARY", "PiiEntities", ["JONES", "MARY"]),
        ("Next of kin: JONES, MARY", "Entities", ["JONES", "MARY"]),
        ("Not taking it.\r\nSMITH, JOHN\r\nDOB 3/4/61", "PiiEntities", ["SMITH", "JOHN", "3/4/61"]),
        ("PIN:\n1234\n56", "PiiEntities", ["1234"]),
        ("Item\nBoxes\nCoffee\n12\nMarch", "Entities", []),
        ("Bank of America\nUniversity of Madrid", "Entities", ["Bank of America", "University of Madrid"]),
        ("We met Angela\nMerkel on 3\nMay in Berlin.", "Entities", ["Angela\nMerkel", "3\nMay", "Berlin"]),
        ("and then sarah\nconnor called the office", "PiiEntities", ["sarah\nconnor"]),
    ],
)
def test_an_entity_spans_a_line_break_only_in_wrapped_prose(local, text, feature, expected):
    entities = local.analyze(text, [feature], "en")["entities" if feature == "Entities" else "pii_entities"]
    assert [entity["text"] for entity in entities] == expected


class TopicJobs:
    """Gives one job to each token, as AWS does. `script` holds what each look at a job finds."""

    def __init__(self, bucket, *script):
        self.bucket, self.script, self.jobs, self.written = bucket, list(script), {}, set()

    def start(self, ClientRequestToken, OutputDataConfig, **_):
        self.output = f"{OutputDataConfig['S3Uri']}job/output/output.tar.gz"
        return {"JobId": self.jobs.setdefault(ClientRequestToken, f"job{len(self.jobs)}")}

    def describe(self, JobId):
        if (status := self.script.pop(0)).endswith("Exception"):
            return status
        files = {
            "topic-terms.csv": b"topic,term,weight\n000,goal,0.2\n000,team,0.5\n001,bank,0.4\n",
            "doc-topics.csv": b"docname,topic,proportion\nin.txt:0,000,0.5\nin.txt:0,001,0.5\nin.txt:1,001,1\n",
        }
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
            for name, content in files.items():
                (member := tarfile.TarInfo(name)).size = len(content)
                tar.addfile(member, io.BytesIO(content))
        if status == "COMPLETED" and JobId not in self.written:
            self.written.add(JobId)
            self.bucket.put_object(Key=self.output.split("/", 3)[3], Body=archive.getvalue())
        return {"TopicsDetectionJobProperties": {"JobStatus": status, "OutputDataConfig": {"S3Uri": self.output}}}


def topics_service(project, bucket, start, describe=None):
    role = "arn:aws:iam::123456789012:role/topics"
    project.settings(services={"staging": f"s3://{bucket.name}/staging", "comprehend_role": role})
    return stubbed(AwsComprehend, project, start_topics_detection_job=start, describe_topics_detection_job=describe)


def test_a_retry_attaches_to_the_topics_job_and_leaves_no_text_behind(project, bucket):
    jobs = TopicJobs(bucket, "IN_PROGRESS", "TooManyRequestsException", "COMPLETED", "COMPLETED")
    aws = topics_service(project, bucket, jobs.start, jobs.describe)
    with pytest.raises(TransientError):
        aws.analyze(TEXT, ["Topics"], "en")
    assert aws.analyze(TEXT, ["Topics"], "en")["topics"] == [
        {"terms": [{"term": "bank", "weight": 0.4}], "share": 0.75},
        {"terms": [{"term": "team", "weight": 0.5}, {"term": "goal", "weight": 0.2}], "share": 0.25},
    ]
    assert (len(jobs.jobs), list(bucket.objects.all())) == (1, [])


def test_a_failed_topics_job_is_not_attached_to_again(project, bucket):
    jobs = TopicJobs(bucket, "SUBMITTED", "FAILED", "FAILED", "SUBMITTED", "COMPLETED")
    aws = topics_service(project, bucket, jobs.start, jobs.describe)
    with pytest.raises(BadFile, match="ended as FAILED"):
        aws.analyze(TEXT, ["Topics"], "en")
    assert aws.analyze(TEXT, ["Topics"], "en")["topics"]
    assert len(jobs.jobs) == 2


def test_a_topics_job_whose_output_was_cleared_is_run_again(project, bucket):
    jobs = TopicJobs(bucket, "COMPLETED", "COMPLETED", "SUBMITTED", "COMPLETED")
    aws = topics_service(project, bucket, jobs.start, jobs.describe)
    assert aws.analyze(TEXT, ["Topics"], "en") == aws.analyze(TEXT, ["Topics"], "en")
    assert len(jobs.jobs) == 2


def test_a_refusal_of_topics_says_that_it_is_closed_and_leaves_no_text_behind(project, bucket):
    with pytest.raises(SetupError, match="closed to new customers"):
        topics_service(project, bucket, lambda **_: "NotAuthorizedException").analyze(TEXT, ["Topics"], "en")
    assert not list(bucket.objects.all())
