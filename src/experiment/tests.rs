use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::store::{Device, Gpus};
use crate::target::{Cards, Partition, Pipeline, Precision, StreamPer, Target};
use crate::testing::seeded;

const BASE: &str = r#"workload = "train"
[data]
name = "mnist"
train_limit = 20
test_limit = 10
[network]
layers = [
  { type = "dense", units = 8 },
  { type = "tanh" },
  { type = "dense", units = 10 },
]
[training]
epochs = 1
batch = 4
learning_rate = 1
[[device]]
name = "cpu"
kind = "cpu"
[[device]]
name = "gpu"
kind = "cuda"
"#;
const CLAIM: &str = "[[claim]]\nsource = 's'\nmetric = 'speedup'\ndevice = 'gpu'\nbaseline = 'cpu'\n";

fn parse(text: &str, full: bool, sets: &[&str]) -> Result<Experiment> {
    let values = sets.iter().map(|argument| Override::parse(argument)).collect::<Result<_>>()?;
    Ok(Plan::parse(Path::new("test.toml"), text, &Overrides { full, values })?.experiment)
}

fn with(more: &str, full: bool, sets: &[&str]) -> Experiment {
    parse(&format!("{BASE}{more}"), full, sets).unwrap()
}

/// Each case's name, and its setting at a JSON pointer.
fn settings(experiment: &Experiment, pointer: &str) -> Value {
    experiment.cases.iter().map(|case| (case.name.clone(), case.settings.pointer(pointer).cloned())).collect()
}

#[test]
fn a_named_case_may_vanish_only_when_the_command_line_changes_its_sweep() {
    let file = format!(
        "{BASE}finish_cases = ['wide,units=6', 'wide,units=12']\n[[case]]\nname = 'wide'\nsweep.network.layers.0.units = [6, 12]"
    );
    let finished = |text: &str, set| parse(text, false, &[set]).map(|plan| plan.devices[1].finish_cases.clone());
    assert_eq!(finished(&file, "network.layers.0.units=100"), Ok(Vec::new()));
    assert_eq!(finished(&file, "case.wide.sweep.network.layers.0.units=[12, 20]").unwrap(), ["wide,units=12"]);
    for (slip, set) in [("wide,units=7", "training.epochs=2"), ("wid,units=6", "network.layers.0.units=100")] {
        let fault = finished(&file.replace("wide,units=6", slip), set).unwrap_err().to_string();
        assert!(fault.contains(&format!("there is no case `{slip}`")), "{fault}");
    }
}

#[test]
fn cases_and_sweeps_multiply() {
    assert_eq!(settings(&with("", false, &[]), "/training/momentum"), json!({ "default": 0.0 }));
    let more = r#"
        [[case]]
        name = "online"
        training = { batch = 1 }
        [[case]]
        name = "whole"
        training.batch = 500
        sweep.training.momentum = [0.5]
        [sweep]
        "network.layers.0.units" = [6, 12]"#;
    let experiment = with(more, false, &[]);
    let batches = json!({
        "online,units=6": 1, "online,units=12": 1, "whole,units=6,momentum=0.5": 20, "whole,units=12,momentum=0.5": 20,
    });
    assert_eq!(settings(&experiment, "/training/batch"), batches);
    assert_eq!(experiment.cases[1].summary, "784-12-10, batch 1, 1 epoch");
    assert_eq!(experiment.cases[1].swept["network.layers.0.units"], 12);
}

#[test]
fn swept_names_stay_apart_and_a_layer_is_replaced_whole() {
    let more = r#"[sweep]
        "network.layers.0.units" = [6]
        "network.layers.2.units" = [11]
        "network.layers.1" = [{ type = "dense", units = 3 }]"#;
    assert_eq!(with(more, false, &[]).cases[0].name, "0.units=6,2.units=11,1=#1");
    let experiment = with("", false, &["network.layers.0={ type = 'relu' }"]);
    assert_eq!(settings(&experiment, "/network/layers/0"), json!({ "default": { "type": "relu" } }));
}

#[test]
fn set_wins_over_sweeps_cases_and_full() {
    let more = "[[case]]\nname = 'a'\ntraining.epochs = 2\n[[case]]\nname = 'b'\n\
                [full]\ntraining.epochs = 3\ndevice.cpu.threads = 7\nsweep.training.batch = [2]";
    let epochs = |full, sets: &[&str]| settings(&with(more, full, sets), "/training/epochs");
    assert_eq!(epochs(false, &[]), json!({ "a": 2, "b": 1 }));
    assert_eq!(epochs(true, &[]), json!({ "a,batch=2": 2, "b,batch=2": 3 }));
    assert_eq!(epochs(true, &["training.epochs=4", "training.batch=5"]), json!({ "a": 4, "b": 4 }));
    assert_eq!(epochs(true, &["training={ epochs = 4, batch = 5 }"]), json!({ "a": 4, "b": 4 }));
    assert_eq!(epochs(true, &["sweep.training.batch=[9]"]), json!({ "a,batch=9": 2, "b,batch=9": 3 }));

    let experiment = with(more, true, &["seeds=[4]", "title=卷积 a=b", "device.1.precision=tf32"]);
    assert_eq!((experiment.seeds, experiment.title.as_str()), (vec![4], "卷积 a=b"));
    assert_eq!(experiment.devices[0].threads, Some(7));
    assert_eq!(experiment.devices[1].precision, crate::target::Precision::Tf32);
}

#[test]
fn a_claim_resolves_its_range_and_its_family() {
    let cases = "[[case]]\nname = 'a'\nsweep.training.batch = [1, 2]\n[[case]]\nname = 'b'\n";
    let more = format!("{cases}{CLAIM}value = 2\ntolerance = 0.5\ncases = ['a']\n{CLAIM}at_least = 1");
    let claims = with(&more, false, &[]).claims;
    assert_eq!((claims[0].low, claims[0].high, claims[1].low, claims[1].high), (Some(1.5), Some(2.5), Some(1.0), None));
    assert_eq!(claims[0].cases, ["a,batch=1", "a,batch=2"]);
    assert_eq!(claims[1].cases.len(), 3);
}

#[test]
fn a_claim_covers_the_cases_that_both_its_devices_run() {
    let cases = "[[case]]\nname = 'a'\nsweep.training.batch = [1, 2]\n[[case]]\nname = 'b'\n";
    let text = format!("cases = ['a']\n{cases}{CLAIM}at_least = 1\n");
    let experiment = with(&text, false, &[]);
    assert_eq!(experiment.devices[1].cases, ["a,batch=1", "a,batch=2"]);
    assert_eq!(experiment.claims[0].cases, experiment.devices[1].cases);

    let refusal = |text: String| parse(&text, false, &[]).unwrap_err().to_string();
    assert!(refusal(format!("{BASE}{text}cases = ['b']")).contains("`gpu` does not run `b`"));
    let apart = BASE.replace("kind = \"cpu\"", "kind = 'cpu'\ncases = ['b']");
    assert!(refusal(format!("{apart}{text}")).contains("no case in common"));
}

#[test]
fn a_variant_must_be_one_of_its_engine() {
    let device = |keys: &str| parse(&format!("workload = 'stream'\n[[device]]\nname = 'a'\n{keys}"), false, &[]);
    assert_eq!(device("kind = 'cuda'\nvariant = 'serial'").unwrap().devices[0].variant.as_deref(), Some("serial"));
    for (keys, remedy) in [
        ("kind = 'cuda'\nvariant = 'serail'", "did you mean `serial`?"),
        ("kind = 'cuda'\nengine = 'textbook'\nvariant = 'serial'", "no variant of that engine"),
        ("kind = 'cpu'\nvariant = 'serial'", "is for cuda devices"),
    ] {
        let message = device(keys).unwrap_err().to_string();
        assert!(message.contains(remedy), "{keys}: {message}");
    }
}

#[test]
fn a_mistake_is_shown_at_its_line_with_a_remedy() {
    let changed = |from: &str, to: &str| BASE.replacen(from, to, 1);
    let added = |more: &str| format!("{BASE}{more}");
    for (text, line, remedy) in [
        (changed("workload", "worklaod"), 1, "did you mean `workload`?"),
        (changed("\"train\"", "\"trian\""), 1, "did you mean `train`?"),
        (changed("[training]", "[trainig]"), 12, "did you mean `training`?"),
        (changed("learning_rate", "learning_rat"), 15, "did you mean `learning_rate`?"),
        (changed("learning_rate = 1", "learning_rate = -1"), 15, "a number of 0 or more, not -1"),
        (changed("learning_rate = 1", "learning_rate = nan"), 15, "not NaN"),
        (changed("batch = 4", "batch = 0"), 14, "a whole number of 1 or more, not 0"),
        (changed("batch = 4", "batch = = 4"), 14, "not valid TOML"),
        (changed("\"mnist\"", "“mnist”"), 3, "as plain ASCII"),
        (changed("units = 8 },", "units = 8 }，"), 8, "as plain ASCII"),
        (changed("name = \"mnist\"", r#"path = "C:\data""#), 3, "with / or in single quotes"),
        (changed("train_limit = 20", "label = 'kind'"), 4, "is for data from a `path`"),
        (changed("batch = 4\n", ""), 12, "lacks the key `batch`"),
        (changed("units = 10", "unit = 10"), 10, "did you mean `units`?"),
        (changed("units = 10", "units = 3"), 10, "only 3 outputs"),
        (changed("\"tanh\"", "\"tahn\""), 9, "did you mean `tanh`?"),
        (changed("\"tanh\"", "\"max_pool\", kernel = 2"), 9, "layer 1 (max_pool)"),
        (changed("\"gpu\"", "\"cpu\""), 20, "two devices are named `cpu`"),
        (added("threads = 2"), 22, "`threads` is for cpu"),
        (added("cases = ['defualt']"), 22, "did you mean `default`?"),
        (added("[[case]]\nname = 'a'\ntraining = { epoch = 2 }"), 24, "did you mean `epochs`?"),
        (added("[[case]]\nname = 'a'\n[[case]]\nname = 'a'"), 25, "two cases are named `a`"),
        (added("[case]\nname = 'a'"), 22, "[[case]]"),
        (added("[sweep]\n'training.bacth' = [1]"), 23, "did you mean `batch`?"),
        (added("[sweep]\n'trainig.batch' = [1]"), 23, "did you mean `training`?"),
        (added("[sweep]\n'training.batch' = [1,\n0]"), 24, "(in the case `batch=0`)"),
        (added("[sweep]\n'network.layers.3.units' = [1]"), 23, "its 3 items are numbered from 0"),
        (added("[full.training]\nepoch = 5"), 23, "did you mean `epochs`?"),
        (added("[full]\nseeds = [1, 1]"), 23, "given twice"),
        (added(&format!("{CLAIM}range = [8, 6]")), 27, "reversed"),
        (added(&format!("{CLAIM}range = [6, 8]\nat_least = 1")), 28, "keep one"),
        (added(&format!("{CLAIM}at_least = 1\ncases = ['defualt']")), 28, "did you mean `default`?"),
        (added(&CLAIM.replace("'cpu'", "'cpu4'")), 26, "did you mean `cpu`?"),
        (added(&CLAIM.replace("speedup", "speed_up")), 24, "did you mean `speedup`?"),
        (added(CLAIM), 22, "no figure"),
    ] {
        let Err(Error::Input(message)) = parse(&text, false, &[]) else { panic!("accepted: {remedy}") };
        assert!(message.contains(&format!("test.toml:{line}:")) && message.contains(remedy), "{remedy}:\n{message}");
    }
}

#[test]
fn a_mistake_in_set_names_the_argument() {
    for (argument, remedy) in [
        ("training.epoch=2", "did you mean `epochs`?"),
        ("training.epochs=two", "a whole number"),
        ("training.epochs", "KEY=VALUE"),
        ("training.epochs.x=1", "a single value"),
        ("seeds=[1,", "not valid TOML"),
        ("sedes=[1]", "did you mean `seeds`?"),
        ("device.cpuu.threads=1", "did you mean `cpu`?"),
    ] {
        let message = parse(BASE, false, &[argument]).unwrap_err().to_string();
        assert!(message.starts_with(&format!("--set {argument}: ")) && message.contains(remedy), "{message}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(parse(&format!("\u{feff}{}", BASE.replace('\n', "\r\n")), false, &[]), parse(BASE, false, &[]));
}

#[test]
fn a_huge_sweep_is_refused_before_it_is_expanded() {
    let values = format!("{:?}", Vec::from_iter(1..=1000));
    let sweep = ["batch", "epochs", "learning_rate"].map(|key| format!("training.{key} = {values}\n")).concat();
    assert!(parse(&format!("{BASE}[sweep]\n{sweep}"), false, &[]).unwrap_err().to_string().contains("limit"));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(at in 0..BASE.len(), cut in 0..4usize, junk in "[]\\[{}=.,\"0-9a网\r\n-]{0,3}") {
        let text = format!("{}{junk}{}", &BASE[..at], &BASE[BASE.len().min(at + cut)..]);
        let draft = Node::parse_file(Path::new("test.toml"), &text).and_then(|document| Draft::read(&document, "test", false, &[]));
        if let Err(error) = draft {
            prop_assert!(matches!(&error, Error::Input(message) if message.contains("test.toml")), "{error}");
        }
    }

    #[test]
    fn any_set_is_read_or_refused_as_input(argument in "((network|layers|device|sweep|case|full|0|x|\")\\.?){0,4}=?(1|\\[1\\]|\\{\\}|x|\\[\\])?") {
        let document = Node::parse_file(Path::new("test.toml"), BASE).unwrap();
        let draft = Override::parse(&argument).and_then(|change| Draft::read(&document, "test", true, &[change]));
        prop_assert!(matches!(draft, Ok(_) | Err(Error::Input(_))));
    }
}

#[test]
fn a_case_may_change_the_type_of_schedule() {
    let more = r#"
        [training.schedule]
        type = "step"
        every_steps = 5
        factor = 0.5
        [[case]]
        name = "flat"
        training.schedule = { type = "constant" }
        [[case]]
        name = "steep"
        training.schedule.factor = 0.1
    "#;
    let expected =
        json!({ "flat": { "type": "constant" }, "steep": { "type": "step", "every_steps": 5, "factor": 0.1 } });
    assert_eq!(settings(&with(more, false, &[]), "/training/schedule"), expected);
}

#[test]
fn a_case_may_change_the_type_of_a_layer() {
    let experiment = with("[[case]]\nname = 'a'\nnetwork.layers.0 = { type = 'relu' }", false, &[]);
    assert_eq!(settings(&experiment, "/network/layers/0/type"), json!({ "a": "relu" }));
}

#[test]
fn a_parameter_called_type_leaves_the_others_alone() {
    let text = "workload = 'command'\nparameters.n = 1\ndevice = [{ name = 'a', command = ['a'] }]";
    let experiment = parse(text, false, &["parameters={ type = 'half' }"]).unwrap();
    assert_eq!(settings(&experiment, "/parameters"), json!({ "default": { "n": "1", "type": "half" } }));
}

#[test]
fn streams_and_cards_are_read_and_outlast_storing() {
    let target = |keys: &str| {
        let device = with(keys, false, &[]).devices.remove(1);
        assert_eq!(serde_json::from_value::<Device>(json!(device)).unwrap(), device);
        (device.target().unwrap(), device.gpus)
    };
    let (precision, pipeline) = (Precision::Fp32, Pipeline { slices: 4, stream_per: StreamPer::Layer });
    assert_eq!(target("streams = 4\ngpu = 2").0, Target::Streams { precision, gpu: 2, pipeline });
    assert_eq!(
        target("gpus = [1, 0, 1]").0,
        Target::Cards { precision, cards: Cards::new([1, 0, 1]), spread: Partition::Resident }
    );
    assert_eq!([target("gpus = 'all'").1, target("gpus = 'auto'\nstreams = 2").1], [Some(Gpus::All), Some(Gpus::Auto)]);
}

#[test]
fn what_streams_and_cards_cannot_do_is_refused() {
    let infer = BASE.replace("\"train\"", "\"infer\"");
    for (file, keys, fault) in [
        (BASE, "streams = 0", "`streams`"),
        (BASE, "streams = 2\ngpus = [0, 1]", "give each a device of its own"),
        (BASE, "streams = 2\nengine = 'textbook'", "builds on the tuned engine"),
        (BASE, "gpus = 'all'\nengine = 'textbook'", "build on the tuned engine"),
        (BASE, "stream_per = 'slice'", "needs `streams`"),
        (BASE, "gpu = 0\ngpus = 'auto'", "keep one"),
        (BASE, "gpus = 2", "a list of cards such as [0, 1]"),
        (BASE, "gpus = []", "`gpus`"),
        (BASE, "gpus = [0, 1]\nspread = 'queries'", "no choice of what to spread"),
        (BASE, "[[device]]\nname = 'x'\nkind = 'cpu'\nstreams = 2", "is for cuda devices"),
        (&infer, "streams = 2", "runs on one stream"),
        (&infer, "gpus = [0, 1]", "runs on one card"),
    ] {
        let message = parse(&format!("{file}{keys}"), false, &[]).unwrap_err().to_string();
        assert!(message.contains(fault), "{keys}: {message}");
    }
}

#[test]
fn overrides_that_bear_on_a_verdict_are_recorded() {
    let more = "[full]\ntraining.epochs = 2\n";
    let sets = ["seeds=[1]", "training.batch=2", "full.training.epochs=3", "full.seeds=[2]", "training.batch=5"];
    assert_eq!(with(more, false, &sets).overridden, ["training.batch"]);
    assert_eq!(with(more, true, &sets).overridden, ["training.batch", "full.training.epochs"]);
    assert!(with(more, true, &[]).overridden.is_empty());
}
