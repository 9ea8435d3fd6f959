"""A profile and a doctor's record, as release 0.1.0 wrote them, stay readable."""

import json
import pathlib
import subprocess

import corelane

SAMPLES = pathlib.Path(__file__).with_name("samples")


def test_a_profile_of_version_1_gives_its_layout():
    with corelane.Pool(profile=SAMPLES / "profile_v1.json", cores=2, oversubscribe=True) as pool:
        assert (pool.workers, pool.threads) == (1, 2)


def test_a_record_of_version_1_is_judged_and_compared(build, tmp_path):
    sample, slower = SAMPLES / "doctor_v1.json", tmp_path / "slower.json"
    record = json.loads(sample.read_text())
    record["timings"] = {name: [1e3] for name in record["timings"]}
    slower.write_text(json.dumps(record))

    def findings(path):
        line = [build / "cli" / "corelane", "doctor", "--replay", path, "--compare", sample]
        result = subprocess.run([*line, "--json"], stdout=subprocess.PIPE)
        return result.returncode, [one["name"] for one in json.loads(result.stdout)["findings"]]

    assert findings(sample) == (0, [])
    assert findings(slower) == (1, ["slower"] * 7)
