//! What follows the flags in each `--help`.

pub const TFMILL: &str = "\
Examples:
  tfmill convert saved_model -o model.tflite
  tfmill inspect model.tflite
  tfmill verify saved_model model.tflite
  tfmill convert --help

The exit status is 1 for a failure, 2 for a mistake in the command line and 70 for a bug in tfmill.";

pub const CONVERT: &str = "\
Examples:
  tfmill convert saved_model -o model.tflite
  tfmill convert saved_model -o model.tflite --input-shape image=1,224,224,3
  tfmill convert saved_model -o small.tflite --quantize dynamic
  tfmill convert saved_model -o small.tflite --quantize int8 --calibration samples.npz
  tfmill convert saved_model -o small.tflite --quantize int8 --calibration pictures --normalize 0,255
  tfmill convert model.tflite -o phone.tflite --task classifier --labels labels.txt --normalize 0,255
  tfmill convert frozen.pb -o model.tflite --inputs image --outputs logits
  tfmill convert --saved_model_dir=saved_model --output_file=model.tflite

The last has tflite_convert's flags, which may be mixed with the others.";

pub const INSPECT: &str = "\
Examples:
  tfmill inspect saved_model
  tfmill inspect saved_model --input-shape image=1,224,224,3 --json
  tfmill inspect model.tflite --html model.html";

pub const RUN: &str = "\
Examples:
  tfmill run model.tflite --input in.npz -o out.npz
  tfmill run saved_model --signature encode --input in.npz -o out.npz";

pub const VERIFY: &str = "\
Examples:
  tfmill verify saved_model model.tflite
  tfmill verify saved_model small.tflite --input in.npz --tolerance 0.05 --json";

pub const OPT: &str = "\
Passes run in the order given: -NAME, -NAME='option=value ...' or -pass-pipeline='a,func.func(b{option=value})'.
Every flag takes one dash or two.

Examples:
  tfmill opt model.mlir -tf-shape-inference -canonicalize
  tfmill opt model.mlir -pass-pipeline='inline,func.func(cse)' -o inlined.mlir
  tfmill opt --list-passes";

pub const TRANSLATE: &str = "\
Examples:
  tfmill translate graph.pbtxt -graphdef-to-mlir -tf-output-arrays=logits
  tfmill translate model.tflite -tflite-flatbuffer-to-mlir -o model.mlir";

pub const COMPLETIONS: &str = "\
Examples:
  tfmill completions bash > ~/.local/share/bash-completion/completions/tfmill
  tfmill completions fish > ~/.config/fish/completions/tfmill.fish";

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_examples_that_parse() {
        let root = crate::Line::command();
        for command in root.get_subcommands().chain([&root]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> =
                help.lines().filter_map(|line| line.strip_prefix("  tfmill ")).collect();
            assert!(!examples.is_empty(), "{} has no examples", command.get_name());
            for example in examples.into_iter().filter(|line| !line.ends_with("--help")) {
                let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
                let parsed = crate::parse(words.into_iter().map(Into::into).collect());
                assert!(parsed.is_ok(), "{example}");
            }
        }
    }
}
