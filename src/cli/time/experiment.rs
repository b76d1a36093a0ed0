//! The experiment that `repro time`'s arguments stand for.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Arguments;
use crate::error::{Error, Result};
use crate::text::printable;

const THREADS: &str = "threads";
/// A bare figure is read as give or take this share of it.
const ABOUT: f64 = 0.1;

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "The programs' own times")]
pub struct Timing {
    /// Read the total time from either stream, as in 'time: (\S+) s'
    #[arg(long, value_name = "REGEX")]
    pattern: Option<String>,
    /// The same for the time of computing alone
    #[arg(long, value_name = "REGEX")]
    compute_pattern: Option<String>,
    /// The unit of what the patterns find [default: s]
    #[arg(long, value_parser = ["s", "ms", "us", "ns"])]
    unit: Option<String>,
    /// The unit of --compute-pattern, if that differs
    #[arg(long, value_parser = ["s", "ms", "us", "ns"])]
    compute_unit: Option<String>,
    /// What to do when a pattern matches several times
    #[arg(long, value_parser = ["first", "last", "sum"])]
    take: Option<String>,
    /// Which time counts [default: reported with --pattern, else wall]
    #[arg(long, value_parser = ["wall", "reported"])]
    source: Option<String>,
    /// Leave out the untimed first run
    #[arg(long = "no-warm-up", action = clap::ArgAction::SetFalse)]
    #[serde(skip_serializing_if = "Clone::clone")]
    warm_up: bool,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "The answers")]
pub struct Output {
    /// The answer is this file, in place of standard output; may be repeated
    #[arg(long, alias = "file", value_name = "FILE")]
    files: Vec<String>,
    /// Leave out the lines that match; may be repeated
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<String>,
    /// Take only the lines that match; may be repeated
    #[arg(long, value_name = "REGEX")]
    keep: Vec<String>,
    /// Numbers may differ by this share of their size
    #[arg(long, value_name = "SHARE", value_parser = finite)]
    tolerance: Option<f64>,
    /// And by this much more
    #[arg(long, value_name = "AMOUNT", value_parser = finite)]
    absolute_tolerance: Option<f64>,
    /// The answer is a raw array of this type, such as float32
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// How answers are compared [default: numbers with a tolerance, else exact]
    #[arg(long, value_parser = ["exact", "numbers", "none"])]
    compare: Option<String>,
    /// Read a score from either stream; may be repeated
    #[arg(long = "score", alias = "scores", value_name = "NAME=REGEX", value_parser = score)]
    scores: Vec<Value>,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("it is not a finite number")
}

fn score(text: &str) -> Result<Value, String> {
    Ok(text.split_once('=').map_or(json!(text), |(name, pattern)| json!({ "name": name, "pattern": pattern })))
}

pub fn text(arguments: &Arguments) -> Result<String> {
    let sweep: Map<String, Value> = arguments.sweep.iter().map(|axis| swept(axis)).collect::<Result<_>>()?;
    let lines: Vec<Line> = arguments.commands.iter().map(|command| Line::parse(command)).collect::<Result<_>>()?;
    let plain = |step: &String| match Line::parse(step)? {
        Line { words, env, stdin: None } if env.is_empty() => Ok(words),
        _ => Err(refusal(step, "a build takes only a program and its arguments")),
    };
    let build: Vec<Vec<String>> = arguments.build.iter().map(plain).collect::<Result<_>>()?;
    let names = names(&lines);

    // Swept threads are for the commands that mention them, or else for all.
    let mentions = |name: &str, text: &String| text.contains(&format!("{{{name}}}"));
    let is_for_all = !arguments.commands.iter().any(|command| mentions(THREADS, command));
    let is_swept = sweep.contains_key(&format!("parameters.{THREADS}"));
    let texts = || arguments.commands.iter().chain(&arguments.stdin).chain(&arguments.sets);
    let mut parameters = sweep.keys().filter_map(|key| key.strip_prefix("parameters."));
    if let Some(unused) = parameters.find(|&name| name != THREADS && !texts().any(|text| mentions(name, text))) {
        return Err(Error::Input(format!(
            "--sweep {unused}: no command holds {{{unused}}}; write that where the value goes"
        )));
    }
    let devices = lines.iter().zip(&names).zip(&arguments.commands).map(|((line, name), command)| {
        let follows_sweep = is_swept && (is_for_all || mentions(THREADS, command));
        json!({
            "name": name,
            "build": build,
            "env": line.env,
            "stdin": line.stdin.as_ref().or(arguments.stdin.as_ref()),
            "threads": if follows_sweep { json!("{threads}") } else { json!(arguments.threads) },
            "command": line.words,
        })
    });
    let document = json!({
        "title": if names.len() > 1 { format!("{} against {}", names[1..].join(", "), names[0]) } else { names[0].clone() },
        "workload": "command",
        "seeds": arguments.seeds.map(|count| Vec::from_iter(1..=count)),
        "sweep": sweep,
        "timing": arguments.timing,
        "output": arguments.output,
        "device": Vec::from_iter(devices),
        "claim": claims(arguments, &names)?,
    });
    toml::to_string(&pruned(document))
        .map_err(|error| Error::Input(format!("the experiment cannot be written ({error})")))
}

/// Without the keys that hold nothing.
fn pruned(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(pruned).collect(),
        Value::Object(entries) => {
            let entries = entries.into_iter().map(|(key, value)| (key, pruned(value)));
            entries.filter(|(_, value)| ![Value::Null, json!([]), json!({})].contains(value)).collect()
        }
        single => single,
    }
}

fn swept(axis: &str) -> Result<(String, Value)> {
    let unfit = || Error::Input(format!("--sweep {axis}: write it as NAME=A,B,..., such as size=1024,4096"));
    let (name, values) = axis.split_once('=').filter(|(_, values)| !values.is_empty()).ok_or_else(unfit)?;
    // A program must get each value as it was typed, so 007 and 1e3 stay text.
    let value = |text: &str| {
        let numbers = [
            text.parse::<i64>().ok().map(|whole| (whole.to_string(), json!(whole))),
            finite(text).ok().map(|real| (real.to_string(), json!(real))),
        ];
        numbers.into_iter().flatten().find(|(printed, _)| printed == text).map_or(json!(text), |(_, number)| number)
    };
    let key = if name.contains('.') { name.into() } else { format!("parameters.{name}") };
    Ok((key, values.split(',').map(str::trim).map(value).collect()))
}

fn claims(arguments: &Arguments, names: &[String]) -> Result<Vec<Value>> {
    let figure = match (&arguments.claim, arguments.up_to) {
        (Some(range), _) => range_keys(range)?,
        (None, Some(figure)) => json!({ "up_to": figure }),
        (None, None) => return Ok(Vec::new()),
    };
    if names.len() < 2 {
        return Err(Error::Input("a claim compares two commands; give the baseline first, and then the other".into()));
    }
    let claim = |name: &String| {
        let sides = json!({ "source": "The claim", "metric": "speedup", "device": name, "baseline": names[0] });
        [&sides, &figure]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    Ok(names[1..].iter().map(claim).collect())
}

fn range_keys(range: &str) -> Result<Value> {
    let unfit = |_| Error::Input(format!("--claim {range}: write it as 6..8, or 6.. for at least 6, or 7 for about 7"));
    let number = |text: &str| finite(text.trim().trim_end_matches(['x', '×'])).map_err(unfit);
    Ok(match range.split_once("..") {
        None => json!({ "value": number(range)?, "tolerance": (number(range)? * ABOUT * 1e9).round() / 1e9 }),
        Some((low, "")) => json!({ "at_least": number(low)? }),
        Some(("", high)) => json!({ "at_most": number(high)? }),
        Some((low, high)) => json!({ "range": [number(low)?, number(high)?] }),
    })
}

/// A command line, split as a shell would split it.
struct Line {
    words: Vec<String>,
    env: Map<String, Value>,
    stdin: Option<String>,
}

impl Line {
    fn parse(command: &str) -> Result<Self> {
        let mut rest = shell_words::split(command).map_err(|error| refusal(command, &error.to_string()))?.into_iter();
        let mut line = Self { words: Vec::new(), env: Map::new(), stdin: None };
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        while let Some(word) = rest.next() {
            let is_unquoted = command.split_whitespace().any(|typed| typed == word);
            let is_operator =
                ["|", ">", "<", "&", "1>", "2>"].iter().any(|sign| word.starts_with(sign)) || word.ends_with(';');
            match word.split_once('=') {
                Some((name, value)) if line.words.is_empty() && is_variable(name) => {
                    drop(line.env.insert(name.into(), value.into()))
                }
                _ if is_unquoted && word == "<" && rest.len() > 0 => line.stdin = rest.next(),
                _ if is_unquoted && is_operator => {
                    return Err(refusal(
                        command,
                        &format!("no shell is used, so `{word}` would be an argument; remove it, or run sh -c '…'"),
                    ));
                }
                _ => line.words.push(word),
            }
        }
        if line.words.is_empty() { Err(refusal(command, "it names no program")) } else { Ok(line) }
    }
}

fn refusal(command: &str, fault: &str) -> Error {
    Error::Input(format!("the command `{}`: {fault}", printable(command)))
}

/// The first word that tells all the commands apart, or else the programs' names, numbered where they are the same.
fn names(lines: &[Line]) -> Vec<String> {
    const LONGEST: usize = 24;
    let stem = |word: &String| {
        let name = Path::new(word.trim_start_matches('-')).file_stem()?.to_str()?;
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        (is_plain && name.len() <= LONGEST && name.starts_with(char::is_alphabetic)).then(|| name.to_owned())
    };
    let is_shared = |names: &[String], name: &String| names.iter().filter(|&other| other == name).count() > 1;
    let columns =
        (0..lines[0].words.len()).filter_map(|at| lines.iter().map(|line| stem(line.words.get(at)?)).collect());
    let mut distinct = columns.filter(|names: &Vec<String>| !names.iter().any(|name| is_shared(names, name)));
    distinct.next().unwrap_or_else(|| {
        let programs = Vec::from_iter(lines.iter().map(|line| stem(&line.words[0]).unwrap_or("command".into())));
        let numbered = |(number, name): (usize, &String)| {
            if is_shared(&programs, name) { format!("{name}-{number}") } else { name.clone() }
        };
        (1..).zip(&programs).map(numbered).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_named_by_what_tells_them_apart() {
        let named = |commands: [&str; 2]| names(&commands.map(|command| Line::parse(command).unwrap()));
        assert_eq!(named(["./cpu 4096", "build/gpu.exe 4096"]), ["cpu", "gpu"]);
        assert_eq!(named(["python3 run.py --device cpu", "python3 run.py --device cuda"]), ["cpu", "cuda"]);
        assert_eq!(named(["sleep 0.1", "sleep 0.2"]), ["sleep-1", "sleep-2"]);
    }

    #[test]
    fn what_only_a_shell_could_do_is_refused() {
        let line = Line::parse("N=1 tr '|' 'a b' x=2 < in.txt").unwrap();
        assert_eq!(
            json!([line.env, line.words, line.stdin]),
            json!([{ "N": "1" }, ["tr", "|", "a b", "x=2"], "in.txt"])
        );
        assert!(Line::parse("sh -c 'a | b > c; d'").is_ok());
        for command in ["a | b", "a >out", "a 2>&1", "a && b", "a; b", "a <", "a 'b", "N=1"] {
            assert!(Line::parse(command).is_err(), "{command}");
        }
    }

    #[test]
    fn swept_values_stay_as_they_were_typed() {
        assert_eq!(
            swept("n=8, 0.5,007,1e3,1.0,a").unwrap(),
            ("parameters.n".into(), json!([8, 0.5, "007", "1e3", "1.0", "a"]))
        );
    }
}
