import hashlib
import json
from datetime import UTC, datetime

import pytest
from botocore.stub import ANY, Stubber

from amorphic_dagster import build_definitions
from amorphic_dagster.errors import BadFile, SetupError, TransientError
from amorphic_dagster.examples.text_pdf import text_pdf
from amorphic_dagster.services.backends import chosen_backend
from amorphic_dagster.services.bda.aws import AwsBda
from amorphic_dagster.services.bda.layout import laid_out
from amorphic_dagster.services.bda.local import LocalBda
from amorphic_dagster.services.bda.standard_output import read_segments
from amorphic_dagster.services.bda.with_model import WithModel
from amorphic_dagster.services.llm.session import Session
from amorphic_dagster.services.textract.fake import FakeTextract
from amorphic_dagster.spec.loader import load_project
from amorphic_dagster.spec.nodes.bda import AudioOptions, DocumentOptions, ImageOptions, VideoOptions
from amorphic_dagster.spec.nodes.model_use import ModelUse
from amorphic_dagster.testing import FakeBda, FakeLlm
from amorphic_dagster_tests.services.pictures.samples import call_for, mp4, needs, png, sign

ARN = "arn:aws:bedrock:us-east-1:123456789012:data-automation-project/abc"
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:data-automation-profile/us.data-automation-v1"
PLACE = {"bounding_box": {"left": 0.1, "top": 0.2, "width": 0.5, "height": 0.4}}
LINE = {"text": "OPEN", "confidence": 0.9, "locations": [PLACE]}
TIMES = {"start_timestamp_millis": 500, "end_timestamp_millis": 2000}
SPAN = {"start_seconds": 0.5, "end_seconds": 2.0}
NODE = {"name": "n", "type": "bda", "source": "d.files", "target": "d.out"}
LLM = {"backend": "openai", "base_url": "http://127.0.0.1:1/v1", "model": "m"}  # never called: a fake takes its place
MP3 = b"ID3 and so on"


class StubbedBda(AwsBda):
    def __init__(self, project, bucket):
        super().__init__(project)
        self.bucket, self.admin, self.jobs = bucket, Stubber(self.projects), Stubber(self.runtime)
        self.admin.activate()
        self.jobs.activate()

    def expect_project(self, **expected):
        self.admin.add_response("list_data_automation_projects", {"projects": []})
        self.admin.add_response("create_data_automation_project", {"projectArn": ARN}, expected or None)
        times = dict.fromkeys(("creationTime", "lastModifiedTime"), datetime.now(UTC))
        made = {"projectArn": ARN, "projectName": "p", "status": "COMPLETED", **times}
        self.admin.add_response("get_data_automation_project", {"project": made})

    def expect_job(self, *segments, content=MP3, **ending):
        folder = f"staging/{hashlib.sha256(content).hexdigest()}/bda/{'a' * 64}/output"

        def put(name, value):
            self.bucket.put_object(Key=(key := f"{folder}/{name}"), Body=json.dumps(value))
            return f"s3://{self.bucket.name}/{key}"

        paths = [{"standard_output_path": put(f"{at}/result.json", part)} for at, part in enumerate(segments)]
        uri = put("job_metadata.json", {"output_metadata": [{"segment_metadata": paths}]})
        request = dict.fromkeys(("clientToken", "inputConfiguration", "outputConfiguration"), ANY) | {
            "dataAutomationConfiguration": {"dataAutomationProjectArn": ARN, "stage": "LIVE"},
            "dataAutomationProfileArn": PROFILE,
        }
        self.jobs.add_response("invoke_data_automation_async", {"invocationArn": "arn:job"}, request)
        self.jobs.add_response("get_data_automation_status", {"status": "Created"})
        done = {"status": "Success", "outputConfiguration": {"s3Uri": uri}}
        self.jobs.add_response("get_data_automation_status", ending or done)


@pytest.fixture
def aws(on_aws, bucket):
    return StubbedBda(on_aws, bucket)


@pytest.fixture(params=[pytest.param("local", marks=needs("rapidocr", "av")), "aws", "fake"])
def extract(request, project, tmp_path):
    """Takes the file, the options, and what AWS would answer."""

    def extract(content, options, *segments):
        if request.param == "aws":
            service = request.getfixturevalue("aws")
            service.expect_project()
            service.expect_job(*segments, content=content)
        else:
            loaded = load_project(project.root)
            service = FakeBda("OPEN") if request.param == "fake" else chosen_backend(loaded, "bda").open(loaded)
        return service.extract(call_for(tmp_path, content), options)

    return extract


def segment(start, index):
    text = {"representation": {"text": "OPEN", "html": "<p>OPEN</p>"}}
    piece = {"text": "OPEN", "page_index": index, "locations": PLACE}
    return {
        "metadata": {"start_page_index": start},
        "document": text,
        "pages": [{"page_index": index, **text}],
        "elements": [{"type": "TEXT", "page_indices": [index], "locations": [PLACE], **text}],
        "text_lines": [piece],
        "text_words": [piece],
    }


def test_every_backend_gives_one_shape_for_a_document(extract):
    options = DocumentOptions(granularity=["DOCUMENT", "PAGE", "ELEMENT", "LINE", "WORD"], text_format="PLAIN_TEXT")
    text, pages = {"plain_text": "OPEN"}, (1, 2, 3)
    pieces = [{"page": page, "text": "OPEN", "box": None} for page in pages]
    assert extract(text_pdf(*[["OPEN"]] * 3), options, segment(0, 0), segment(1, 1), segment(2, 0)) == {
        "modality": "document",
        "document": {"plain_text": "OPEN\n\nOPEN\n\nOPEN"},
        "pages": [{"page": page, "text": text} for page in pages],
        "elements": [{"page": page, "type": "TEXT", "text": text, "box": None} for page in pages],
        "lines": pieces,
        "words": pieces,
    }


def test_every_backend_gives_one_shape_for_a_picture(extract):
    found = extract(png(sign("OPEN")), ImageOptions(bounding_boxes="ENABLED"), {"image": {"text_lines": [LINE]}})
    assert list(found) == ["modality", "text_detection"]
    assert [(line["name"], len(line["box"])) for line in found["text_detection"]] == [("OPEN", 4)]


def test_every_backend_gives_one_shape_for_a_video(extract):
    frames = [{"timestamp_millis": time, "text_words": [LINE]} for time in (0, 1000)]
    found = extract(mp4(sign("OPEN"), sign("OPEN")), VideoOptions(), {"chapters": [{**TIMES, "frames": frames}]})
    (line,) = found["text_detection"]
    assert (line["name"], line["start_seconds"], line["end_seconds"], line["box"]) == ("OPEN", 0, 1, None)
    assert list(found["transcript"]) == ["text", "turns"]


def test_every_backend_blames_a_corrupt_document(extract):
    with pytest.raises(BadFile, match="corrupt"):
        extract(b"%PDF-1.4 and no more", DocumentOptions())


def test_aws_makes_one_project_and_reads_every_audio_option(aws, bucket, tmp_path):
    extractive = ["AUDIO_CONTENT_MODERATION", "TOPIC_CONTENT_MODERATION", "TRANSCRIPT"]
    generative = ["AUDIO_SUMMARY", "IAB", "TOPIC_SUMMARY"]
    speakers = {"typeConfiguration": {"transcript": {"speakerLabeling": {"state": "ENABLED"}}}}
    wanted = {
        "extraction": {"category": {"state": "ENABLED", "types": extractive, **speakers}},
        "generativeField": {"state": "ENABLED", "types": generative},
    }
    aws.expect_project(
        projectName=ANY,
        projectStage="LIVE",
        standardOutputConfiguration={"audio": wanted},
        overrideConfiguration={"modalityRouting": {"mp4": "AUDIO"}},
    )
    rude = {"content_moderation": [{**TIMES, "moderation_categories": [{"category": "insult", "confidence": 0.7}]}]}
    said = [{**TIMES, "text": "Hello.", "speaker": {"speaker_label": "spk_0"}}]
    topic = {**TIMES, **rude, "summary": "A greeting.", "iab_categories": [{"category": "Pets", "confidence": 0.8}]}
    for _ in range(2):
        aws.expect_job({"audio": {"summary": "A call.", "audio_segments": said, **rude}, "topics": [topic]})
        found = aws.extract(call_for(tmp_path, MP3), AudioOptions(extractive=extractive, generative=generative))
    insult = [{"name": "insult", "confidence": 0.7, "box": None, **SPAN, "details": {}}]
    assert found == {
        "modality": "audio",
        "audio_content_moderation": insult,
        "topic_content_moderation": insult,
        "transcript": {"text": "Hello.", "turns": [{"speaker": "spk_0", **SPAN, "text": "Hello.", "confidence": None}]},
        "summary": "A call.",
        "iab": [insult[0] | {"name": "Pets", "confidence": 0.8}],
        "topics": [{**SPAN, "summary": "A greeting."}],
    }
    assert not list(bucket.objects.all())


def test_logos_moderation_and_chapters_of_a_video():
    frame = {
        "timestamp_millis": 500,
        "logos": [LINE | {"name": "Acme"}],
        "content_moderation": [{"category": "Alcohol"}],
    }
    said = [{**TIMES, "text": "Hi.", "speaker": {"speaker_id": 1}}]
    found = read_segments(
        "video", [{"chapters": [{**TIMES, "summary": "A bar.", "frames": [frame], "audio_segments": said}]}]
    )
    seen = [(item["name"], item["start_seconds"]) for item in found["logos"] + found["content_moderation"]]
    assert seen == [("Acme", 0.5), ("Alcohol", 0.5)]
    assert (found["chapters"], found["transcript"]["turns"][0]["speaker"]) == ([{**SPAN, "summary": "A bar."}], "spk_1")


@pytest.mark.parametrize(
    ("status", "message", "error"),
    [
        ("ClientError", "Too short", BadFile),
        ("ClientError", "Access Denied", SetupError),
        ("ServiceError", "Oops", TransientError),
    ],
)
def test_aws_failures_blame_the_right_party(aws, tmp_path, status, message, error):
    aws.expect_project()
    aws.expect_job(status=status, errorMessage=message)
    with pytest.raises(error, match=message):
        aws.extract(call_for(tmp_path, MP3), AudioOptions())


def test_a_documents_text_stays_text_in_every_format(tmp_path):
    read = FakeTextract([], tables=[[["a|b", "<i>"], ["1,5", ""]]]).analyze(
        call_for(tmp_path, text_pdf(["x"])), ["Tables"]
    )
    (table,) = laid_out(read)["elements"]
    assert table["text"] == {
        "plain_text": "a|b\t<i>\n1,5\t",
        "markdown": "| a\\|b | \\<i\\> |\n| --- | --- |\n| 1,5 |  |",
        "html": "<table><tr><td>a|b</td><td>&lt;i&gt;</td></tr><tr><td>1,5</td><td></td></tr></table>",
        "csv": 'a|b,<i>\n"1,5",\n',
    }


def test_a_cell_has_the_confidence_that_textract_gives(project):
    define(project, {"document": {}})
    project.upload("d.files", "a.pdf", text_pdf(["x"]))
    textract = FakeTextract([], tables=[[["a", "b"]]])
    services = {"bda": LocalBda(textract, textract, textract)}  # a document needs only the first
    assert build_definitions(project.root, services).resolve_job_def("w").execute_in_process().success
    assert project.rows("select text, confidence from d.out__table_cells order by 1") == [("a", 1), ("b", 1)]


def define(project, configuration, file_type="others"):
    project.dataset("d.files", file_type=file_type)
    project.dataset("d.out", file_type="json")
    project.workflow("w", NODE | {"Configuration": configuration})


@pytest.mark.parametrize(
    ("configuration", "services", "message"),
    [
        ({}, {}, "configure document, image, video or audio"),
        ({"Image": {"Extractive": ["LOGOS"]}}, {}, "does not handle LOGOS; the aws backend does"),
        ({"Image": {"Generative": ["IAB"]}}, {}, "no language model is set up"),
        ({"Image": {"Extractive": []}}, {}, "asks for nothing"),
        ({"Image": {"Extractive": ["TRANSCRIPT"]}}, {}, "not a valid value"),
        ({"Audio": {}}, {}, "a png file needs `image` or `document`"),
        ({"Image": {}}, {"bda": "aws"}, "set `services.staging`"),
        ({"Image": {}}, {"bda": "aws", "region": "sa-east-1"}, "does not run in sa-east-1"),
    ],
)
def test_check_refuses(project, configuration, services, message):
    project.settings(services=services)
    define(project, configuration, "png")
    assert message in project("check", code=2).text


@needs("av")
def test_generative_options_go_through_the_model_once(project):
    def answer(request):
        if not request.schema:
            return "A picture." if request.images else "A summary."
        return (
            {"categories": ["Pets"]}
            if "categories" in request.schema["properties"]
            else {"sections": [{"first_line": 0, "summary": "All."}]}
        )

    project.settings(llm=LLM)
    define(
        project,
        {
            "document": {"granularity": "PAGE", "generative_fields": "ENABLED"},
            "image": {"generative": ["IMAGE_SUMMARY", "IAB"]},
            "video": {"generative": ["CHAPTER_SUMMARY"]},
        },
    )
    for name, content in {
        "a.pdf": text_pdf(["x"]),
        "b.png": png(sign("b")),
        "c.mp4": mp4(sign("c")),
        "d.mp3": MP3,
    }.items():
        project.upload("d.files", name, content)
    model = FakeLlm(answer)
    job = build_definitions(project.root, {"bda": FakeBda("word " * 2000), "llm": model}).resolve_job_def("w")
    assert not job.execute_in_process(raise_on_error=False).success  # audio is not configured
    document, image, video = (json.loads(content) for _, content in project.contents("d.out"))
    assert (list(document), document["summary"]) == (["modality", "pages", "description", "summary"], "A summary.")
    assert (image["summary"], image["iab"][0]["name"]) == ("A picture.", "Pets")
    assert video["chapters"][0] == {"start_seconds": 0, "end_seconds": 1, "summary": "All."}
    assert max(len(request.text) for request in model.requests) < 8200
    assert project.column("select label from d.out__labels where feature = 'IAB'") == ["Pets"]
    asked = len(model.requests)
    project.upload("d.files", "copy.png", png(sign("b")))
    assert job.execute_in_process().success and len(model.requests) == asked


def test_a_video_without_words_is_shown_to_the_model_which_cannot_invent_a_time(project, tmp_path):
    class Wordless(FakeBda):
        def extract(self, call, options):
            return {"modality": "video", "text_detection": [], "transcript": {"text": "", "turns": []}}

    answers = iter([[0, 7], [0, 2]])
    model = FakeLlm(lambda _: {"sections": [{"first_line": line, "summary": "Snow."} for line in next(answers)]})
    service = WithModel(Wordless(), Session(model, load_project(project.root), ModelUse(model="m")))
    found = service.extract(call_for(tmp_path, mp4(*[sign("")] * 3)), VideoOptions(generative="CHAPTER_SUMMARY"))
    assert [(chapter["start_seconds"], chapter["end_seconds"]) for chapter in found["chapters"]] == [(0, 2), (2, 3)]
    assert [len(request.images) for request in model.requests] == [3, 3]
