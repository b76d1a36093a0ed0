//! The examples that end each command's `--help`. Two spaces part a command from what it does.

pub const OVERALL: &str = "\
Examples:
  repro init                      write the bundled experiments here
  repro run experiments/bp.toml   rerun a paper, and write results/report.html
  repro run --help                more examples

Exit status: 0 done; 1 a trial or a check failed; 2 a bad call, experiment or data file.";

pub const RUN: &str = "\
Examples:
  repro run experiments/bp.toml                                    rerun a paper
  repro run experiments/bp.toml --case mlp-b64 --device cpu        only a part of it
  repro run experiments/bp.toml --set network.layers.0.units=100   change the network
  repro run experiments/lenet.toml --data data/fashion-mnist       use other data
  repro run experiments/bp.toml --full --shard 0/4 --out shard-0   the first of four shares";

pub const TIME: &str = "\
Examples:
  repro time './cpu 4096' './gpu 4096' --claim 6..8                  judge a claim
  repro time './cpu {n}' './gpu {n}' --sweep n=1024,4096             at two sizes
  repro time ./cpu ./gpu --pattern 'time: (\\S+) ms' --unit ms        by their own clocks
  repro time ./cpu ./gpu --files result.txt --tolerance 1e-4         with the answer in a file";

pub const REPORT: &str = "\
Examples:
  repro report                                rebuild results/report.html
  repro report shard-0 shard-1 --out merged   merge two runs";

pub const CHECK: &str = "\
Examples:
  repro check experiments/bp.toml --full              see how large a run would be
  repro check experiments/lenet.toml --data my-data   see how your data is read";

pub const VERIFY: &str = "\
Examples:
  repro verify                                  every engine
  repro verify --device cuda --workload train   one engine, one workload";

pub const COMPARE: &str = "\
Examples:
  repro compare results/reference results   this run against the reference
  repro compare old/bp new/bp               one experiment

Exit status: 1 if anything is slower or has begun to fail, else 0.";

pub const COMPLETIONS: &str = "\
Examples:
  repro completions bash > ~/.local/share/bash-completion/completions/repro
  repro completions zsh > ~/.zfunc/_repro
  repro completions fish > ~/.config/fish/completions/repro.fish";

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind;
    use clap::{CommandFactory, Parser};

    use crate::cli::Arguments;

    #[test]
    fn every_example_is_a_valid_call() {
        let program = Arguments::command();
        let helps = program.get_subcommands().chain([&program]).filter_map(|command| command.get_after_help());
        let text = helps.map(|help| format!("{help}\n")).collect::<String>();
        let examples: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        assert!(examples.len() > program.get_subcommands().count());
        for example in examples {
            let words = shell_words::split(example.split("  ").next().unwrap()).unwrap();
            let words = words.iter().take_while(|&word| word != ">");
            let refusal = Arguments::try_parse_from(words).err().filter(|error| error.kind() != ErrorKind::DisplayHelp);
            assert!(refusal.is_none(), "{example}: {refusal:?}");
        }
    }
}
