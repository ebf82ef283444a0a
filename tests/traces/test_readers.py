"""Every reader, on logs as they are printed, saved again, or damaged."""

import contextlib
import csv
import gzip
import io
import json
import re
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuyard
from tests.building import scenario, trace
from tests.traces.importing import essence, read, with_files
from tests.traces.samples import JOBS, LOGS, MAP, SACCT, TABLE

TWO_JOBS = [(0, 3600, 16), (120, 1800, 4)]
HEAD = "JobID|State|Submit|Start|End|Elapsed|AllocTRES\n"


def separated(mark):
    def save(text):
        if text.startswith("; "):
            return re.sub(r"(?<=\d) ", mark, text)
        saved = io.StringIO()
        rows = csv.reader(text.splitlines(), delimiter="|" if "|" in text else ",")
        csv.writer(saved, delimiter=mark).writerows(rows)
        return saved.getvalue()

    return save


def spelt(pattern):
    date = r"\d{4}-\d\d-\d\dT[\d:]{8}"
    return lambda text: re.sub(date, lambda m: f"{datetime.fromisoformat(m[0]):{pattern}}", text)


ANY_FILE = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "twice over": lambda text: text + text,
}
TABLES = {
    "a title": lambda text: "Jobs of September, 2025\n\n" + text,
    "capitals": str.upper,
    "lower case": str.lower,
    "tabs": separated("\t"),
    "commas": separated(","),
    "decimal commas": lambda text: re.sub(r"(?<=\d)\.0\b", ",0", separated(";")(text)),
    **{
        pattern: spelt(pattern)
        for pattern in (
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y/%m/%d %H:%M",
            "%d.%m.%Y %H:%M:%S",
            "%d/%m/%y %H:%M",
            "%m/%d/%Y %I:%M:%S %p",
            "%d %b %Y %H:%M:%S",
            "%a %b %d %H:%M:%S %Y",
            "%Y-%m-%dT%H:%M:%S+02:00",
        )
    },
}


@pytest.mark.parametrize("name", LOGS)
def test_every_way_to_save_a_log_gives_the_same_jobs(tmp_path, name):
    text, options = LOGS[name]
    for way, save in (ANY_FILE | ({} if name == "pods" else TABLES)).items():
        assert essence(read(tmp_path, save(text), **options)[1]) == TWO_JOBS, way


def test_a_job_table_reads_dates_too(tmp_path):
    described = scenario([]) | {"workload": {"jobs": tmp_path / "jobs.csv"}}
    for way, save in TABLES.items():
        (tmp_path / "jobs.csv").write_text(save(JOBS))
        assert essence(gpuyard.load_scenario(described).jobs()) == TWO_JOBS, way


def test_parquet_with_real_dates_is_mapped(tmp_path):
    saved = io.BytesIO()
    pl.read_csv(TABLE.encode(), try_parse_dates=True).write_parquet(saved)
    _, jobs = read(tmp_path, saved.getvalue(), map=MAP)
    assert (essence(jobs), jobs["recorded_wait"].to_list()) == (TWO_JOBS, [60, 0])


def test_sacct_with_a_trailing_bar_a_bar_in_a_name_and_fixed_widths(tmp_path):
    clean = read(tmp_path, SACCT)[1]
    assert clean.select("team", "estimate", "hosts", "kind", "recorded_wait").rows() == [
        ("nlp", 86400, 2, "batch", 60),
        ("cv", None, None, "debug", 0),
    ]
    rows = [line.split("|") for line in SACCT.splitlines()]
    rows.insert(1, ["-" * 60] * len(rows[0]))
    fixed = "".join(" ".join(cell.rjust(60) for cell in row) + " \n" for row in rows)
    for text in (SACCT.replace("\n", "|\n"), SACCT.replace("train", 'a|"b|'), fixed):
        assert read(tmp_path, text)[1].equals(clean)
    with pytest.raises(gpuyard.InputError, match=r"line 3: alloctres: .* is cut off"):
        read(tmp_path, fixed.replace("node=2", "node=+"))


def test_sacct_with_its_headings_in_words_and_its_ids_as_decimals(tmp_path):
    _, jobs = read(tmp_path, "Job ID,Submit,Elapsed,Alloc TRES\n7.0,0,1:00:00,gres/gpu=2\n")
    assert jobs.select("id", "duration", "gpus").rows() == [("7", 3600, 2)]


def test_sacct_requeued_heterogeneous_array_and_masked_jobs(tmp_path):
    rows = """\
1|REQUEUED|100|110|210|01:40|gres/gpu=2
1|COMPLETED|210|300|350|00:00:50|gres/gpu=2
1|COMPLETED|210|300|350|00:00:50|gres/gpu=2
1|FAILED|9000|9000|9010|00:00:10|gres/gpu=1
2+0|COMPLETED|101|120|180|00:01:00|gres/gpu=4,node=1
2+1|COMPLETED|101|120|190|00:01:10|gres/gpu:h100=4,node=1
2+2|COMPLETED|101|120|190|00:01:10|cpu=4,node=1
3_[1-2,9%2]|TIMEOUT|102|102|Unknown|1-00:00:01|gres/gpu=1
4_[5-9]|PENDING|103|Unknown|Unknown|00:00:00|
5|COMPLETED|104|[masked]|[masked]|00:00:07|gres/gpu=1,gres/gpumem=80G
6|RUNNING|105|105|Unknown|00:09:00|gres/gpu=1
"""
    done, jobs = read(tmp_path, HEAD + rows)
    assert jobs.select("id", "submit", "duration", "gpus", "hosts", "recorded_wait").rows() == [
        ("1", 0, 150, 2, None, 10),
        ("2", 1, 70, 8, 2, 19),
        *((f"3_{task}", 2, 86401, 1, None, 0) for task in (1, 2, 9)),
        ("5", 4, 7, 1, None, None),
        ("1#2", 8900, 10, 1, None, 0),
    ]
    assert done.dropped == dict.fromkeys(
        ("listed twice", "no GPUs", "never started", "still running"), 1
    )


def test_a_pod_list_accounts_for_every_pod(tmp_path):
    done, jobs = read(tmp_path, LOGS["pods"][0])
    assert (done.rows, done.kept, len(done.dropped)) == (6, 3, 3)
    assert jobs.select("team", "hosts", "min_runtime").rows() == [
        ("nlp", 2, 28800),
        ("default", None, 0),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (spelt("%m/12/%Y %H:%M")(SACCT), {}, "line 2: submit: .* its day or its month first"),
        (SACCT.replace("T10:02:00", "T25:02:00"), {}, "line 4: submit: .* is not a date"),
        (SACCT.replace("node=2", "node=two"), {}, "line 2: alloctres: .* is not a list"),
        (SACCT.replace("|bob", ""), {}, "line 4: fewer cells"),
        (SACCT.replace("AllocTRES", "Comment"), {}, "no AllocTRES; run: sacct"),
        (SACCT.replace("Timelimit", "Comment").replace("train", "a|b"), {}, "leaves user in doubt"),
        (SACCT.partition("\n")[2], {}, "--fields"),
        (SACCT.replace("|", ",").replace("gpu:a100=16,gres/", ""), {}, "commas separate both"),
        (SACCT[:-12], {}, "line 4: alloctres: .* is not a list of resources"),
        ("1  0  60  gres/gpu=1\n", {"fields": "JobID,Submit"}, "fixed widths need a header"),
        (SACCT.replace("gres/gpu", "billing"), {}, "AccountingStorageTRES .* --map gpus="),
        (SACCT.replace("2025-09-13T10:00:00", "Ystday 10:00"), {}, "without SLURM_TIME_FORMAT"),
        ('{"jobs": [{"job_id": 1, "submit_time": 5}]}', {}, "squeue .* run sacct --json"),
        ("apiVersion: v1\nitems: []\n", {}, "kubectl's YAML; run: .* -o json"),
        ("NAME   READY   STATUS   AGE\n", {}, "has no GPUs; run: kubectl"),
        (b"PK\x03\x04\xff", {}, "a zip archive or a workbook"),
        (SACCT, {"queues": ["gpus"]}, "did you mean 'gpu'"),
        (TABLE, {}, "--map submit=COLUMN"),
        (TABLE, {"map": MAP | {"gpus": "Card"}}, "did you mean 'cards'"),
        (TABLE, {"map": {"gpu": "Cards"}}, "did you mean 'gpus'"),
        (LOGS["swf"][0] + "3 1 2\n", {}, "line 4: fields: 3, where SWF has 18"),
        ('{"items": [{"metadata": {}}]}', {}, r"items\[0\]: it has no 'spec'"),
        ('{"jobs": ' + "[" * 100_000, {}, "nested too deeply"),
        (gzip.compress(SACCT.encode())[:-20], {}, "damaged or cut short"),
        (HEAD + "1_[1-999999999]|FAILED|1|1|2|00:01|gres/gpu=1", {}, "too large"),
    ],
    ids=lambda value: "" if len(str(value)) > 40 else None,
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, options, message):
    with pytest.raises(gpuyard.InputError, match=message):
        read(tmp_path, text, **options)
    assert not (tmp_path / "out").exists()


def test_the_limit_holds_for_what_comes_out_of_a_gzip(tmp_path):
    (tmp_path / "s.yaml").write_bytes(gzip.compress(b" " * 3 * 2**20))
    with pytest.raises(gpuyard.InputError, match="larger than the limit of 2 MB"):
        gpuyard.load_scenario(tmp_path / "s.yaml")


JUNK = st.text('|,;"\n\t\0 -+.:=[]{}%_eT90é', max_size=6) | st.sampled_from(
    ["9" * 25, "null", "1e99"]
)


def damaged(text, place, cut, junk):
    at = round(place * len(text))
    return text[:at] + junk + text[at + cut :]


@pytest.mark.parametrize("name", LOGS)
@given(st.floats(0, 1), st.integers(0, 9), JUNK)
def test_a_damaged_log_gives_a_scenario_or_a_message(tmp_path, name, place, cut, junk):
    text, options = LOGS[name]
    (tmp_path / "log").write_text(damaged(text, place, cut, junk))
    try:
        done = gpuyard.import_log(tmp_path / "log", tmp_path, **options)
    except gpuyard.InputError:
        return
    assert len(gpuyard.load_scenario(done.scenario).jobs()) == done.jobs


NODE = {
    "metadata": {"labels": {"nvidia.com/gpu.product": "A100"}},
    "status": {"allocatable": {"nvidia.com/gpu": "8", "cpu": "64000m", "memory": "512Gi"}},
}
NODES = [
    "NODELIST|GRES|CPUS|MEMORY|PARTITION\n"
    + "".join(f"n[0-1]|gpu:a100:8(S:0-1)|64|524288|{name}\n" for name in ("gpu*", "debug")),
    "NODELIST;GRES;CPUS;MEMORY\nn[0-1];gpu:a100:8;64,0;524.288\n",
    "NODELIST GRES CPUS MEMORY\nn0,n1 gpu:a100:8 64+ 524288\nc0 (null) 8 100\n",
    "".join(f"NodeName=n{n} CPUTot=64\n   Gres=gpu:a100:8\n   RealMemory=524288\n\n" for n in "01"),
    "NodeName=DEFAULT Sockets=2 CoresPerSocket=32 # both\n"
    "nodename=n[0-1] \\\n RealMemory=524288 Gres=gpu:a100:4,gpu:a100:4\nNodeName=c0 CPUs=8\n",
    json.dumps({"items": [NODE | {"metadata": NODE["metadata"] | {"name": n}} for n in "ab"]}),
    "Name;GPU;GPUs;CPUs;Memory GB\nn0;A100;8;64;512,0\nn1;A100;8;64;512\n",
]
SHARES = """\
Account|User|RawShares
root||
 root|root|1
 lab||30
  nlp||3
   nlp|ann|1
  other||1
 cv||10
"""
CONFIG = """\
PriorityType            = priority/multifactor
PriorityWeightAge       = 1000
PriorityWeightFairShare = 10000
PriorityDecayHalfLife   = 14-00:00:00
PreemptMode             = REQUEUE
PreemptExemptTime       = 01:00:00
"""


@pytest.mark.parametrize("text", NODES, ids=range(len(NODES)))
def test_every_list_of_nodes_gives_the_same_cluster(tmp_path, text):
    for saved in (text, "\ufeff\r\n" + text.replace("\n", "\r\n")):
        done, _ = read(tmp_path, SACCT, **with_files(tmp_path, nodes=saved))
        (pool,) = gpuyard.load_scenario(done.scenario).spec.cluster
        assert (pool.gpu, pool.hosts, pool.gpus_per_host, pool.cpus, pool.memory_gb) == (
            "A100",
            2,
            8,
            64,
            512,
        )


def test_shares_become_budgets_and_the_configuration_todays_policy(tmp_path):
    done, jobs = read(tmp_path, SACCT, **with_files(tmp_path, shares=SHARES, config=CONFIG))
    today = gpuyard.load_scenario(done.today)
    shares = {branch.name: branch.share for branch in today.branches if branch.is_team}
    assert shares == {"cv": 0.25, "lab/nlp": 0.5625, "lab/other": 0.1875}
    assert jobs["team"].to_list() == ["lab/nlp", "cv"]
    assert (
        today.spec.policy
        == "slurm:age_weight=1000,fair_share_weight=10000,size_weight=0,half_life=1209600"
    )
    assert (today.spec.rules.preemption, today.spec.rules.max_min_runtime) == (True, 3600)
    assert gpuyard.simulate(today)["rejected"] == 0


@given(
    st.sampled_from([*(("nodes", n) for n in NODES), ("shares", SHARES), ("config", CONFIG)]),
    st.floats(0, 1),
    st.integers(0, 9),
    JUNK,
)
def test_a_damaged_side_file_is_read_or_refused(tmp_path, file, place, cut, junk):
    with contextlib.suppress(gpuyard.InputError):
        files = with_files(tmp_path, **{file[0]: damaged(file[1], place, cut, junk)})
        assert essence(read(tmp_path, SACCT, **files)[1]) == TWO_JOBS


def test_anonymized_files_have_no_name_and_the_same_classes(tmp_path):
    _, jobs = read(tmp_path, SACCT, anonymize=True, **with_files(tmp_path, shares=SHARES))
    written = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    assert not re.search(r"\b(ann|bob|nlp|cv|lab|train|probe)\b|queue: \[debug", written)
    assert jobs["kind"].to_list() == ["batch", "debug"]


SONAR = (
    "JobID,JobIDRaw,User,Account,State,Start,End,AveCPU,AveDiskRead,AveDiskWrite,AveRSS,AveVMSize,"
    "ElapsedRaw,ExitCode,Layout,MaxRSS,MaxVMSize,MinCPU,ReqCPUS,ReqMem,ReqNodes,Reservation,Submit,"
    "Suspended,SystemCPU,TimelimitRaw,UserCPU,NodeList,Partition,AllocTRES,Priority,JobName"
)


def test_the_real_slurm_output(tmp_path):
    def run(name, **options):
        return gpuyard.import_log(trace(f"slurm/{name}"), tmp_path, **options)

    exporter = trace("slurm/slurm_exporter")
    for nodes, gpus in (
        (trace("slurm/gcm/sample-sinfo-output.txt"), 18),
        (exporter / "scontrol_nodes.txt", 40),
        (exporter / "node_detail_gres.txt", 20),
    ):
        done = run(
            "sonar/sacct_output.txt", fields=SONAR, nodes=nodes, shares=exporter / "fairshare.txt"
        )
        assert (done.jobs, round(done.gpu_hours, 2), done.gpus) == (47, 30.66, gpus)
    assert (done.rows, done.dropped["a step of a job"]) == (122 + 179, 179)
    assert run("sarc/slurm_23_11_5.json", running=True).gpus == 2
    with pytest.raises(gpuyard.InputError, match="run: sacct --allusers"):
        run("gcm/sample-sacct-output-midnight-edge-case.txt")
