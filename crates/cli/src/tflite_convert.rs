//! The flags of TensorFlow's `tflite_convert`, respelled as those of `tfmill convert`.

use std::collections::BTreeMap;
use std::ffi::OsString;

enum Flag {
    /// Its value is the model.
    Model,
    /// Its value is that of our flag.
    Renamed(&'static str),
    /// It has a value, which is read together with other flags.
    Value,
    /// It is on, unless it is given a false value.
    Switch,
    /// Only the value that says what we do anyway is taken. The rest get the advice.
    Only(&'static str, &'static str),
    Refused(&'static str),
}
use Flag::{Model, Only, Refused, Renamed, Switch, Value};

const INTEGERS: &str = "use --quantize int8 with --calibration FILE.npz, and --io-type uint8 or \
                        int8; ranges come from those samples, or from training";
const PICTURE: &str = "use --report FILE.html to see the graph";
const NEEDLESS: &str = "leave it out: it steered only TensorFlow 1's converter";

const FLAGS: &[(&str, Flag)] = &[
    ("saved_model_dir", Model),
    ("graph_def_file", Model),
    ("keras_model_file", Model),
    ("output_file", Renamed("output")),
    ("saved_model_tag_set", Renamed("tags")),
    ("output_arrays", Renamed("outputs")),
    ("saved_model_signature_key", Value),
    ("input_arrays", Value),
    ("input_shapes", Value),
    ("target_ops", Value),
    ("allow_custom_ops", Switch),
    ("post_training_quantize", Switch),
    ("quantize_to_float16", Switch),
    // These choose among converters, of which tfmill has one.
    ("enable_v1_converter", Switch),
    ("experimental_new_converter", Switch),
    ("experimental_new_quantizer", Switch),
    ("output_format", Only("TFLITE", PICTURE)),
    ("inference_type", Only("FLOAT", INTEGERS)),
    ("inference_input_type", Only("FLOAT", INTEGERS)),
    ("mean_values", Refused(INTEGERS)),
    ("std_dev_values", Refused(INTEGERS)),
    ("default_ranges_min", Refused(INTEGERS)),
    ("default_ranges_max", Refused(INTEGERS)),
    ("quantize_weights", Refused("use --quantize dynamic")),
    ("custom_opdefs", Refused("use --allow-custom-ops, which needs no definitions")),
    ("experimental_select_user_tf_ops", Refused("use --select-tf-ops and --allow-custom-ops")),
    ("dump_graphviz_dir", Refused(PICTURE)),
    ("conversion_summary_dir", Refused(PICTURE)),
    ("dump_graphviz_video", Refused("use --print-ir-after all to see each step")),
    ("drop_control_dependency", Refused(NEEDLESS)),
    ("reorder_across_fake_quant", Refused(NEEDLESS)),
    ("change_concat_input_ranges", Refused(NEEDLESS)),
];

/// Our own arguments pass through as they are.
pub fn respell(arguments: Vec<OsString>) -> Result<Vec<OsString>, String> {
    let (mut ours, mut models, mut given) = (Vec::new(), Vec::new(), BTreeMap::new());
    let mut rest = arguments.into_iter().peekable();
    while let Some(argument) = rest.next_if(|argument| argument != "--") {
        let Some((name, flag, attached)) = look_up(&argument) else {
            ours.push(argument);
            continue;
        };
        let value = attached.or_else(|| {
            rest.next_if(|next| match flag {
                Switch => next.to_str().and_then(truth).is_some(),
                _ => !next.as_encoded_bytes().starts_with(b"--"),
            })
        });
        let text = value.as_ref().map(|value| value.to_string_lossy().into_owned());
        match (flag, value, text) {
            (Only(plain, _), _, Some(text)) if text.eq_ignore_ascii_case(plain) => {}
            (Only(_, advice) | Refused(advice), ..) => {
                return Err(format!("--{name} is not supported: {advice}"));
            }
            (Switch, _, text) => match text.as_deref().map_or(Some(true), truth) {
                Some(true) => drop(given.insert(name, String::new())),
                Some(false) => drop(given.remove(name)),
                None => return Err(format!("--{name} takes true, false or no value")),
            },
            (Model, Some(path), _) => models.push(path),
            (Renamed(new), Some(value), _) => {
                ours.push(OsString::from_iter([format!("--{new}=").into(), value]));
            }
            (_, _, Some(text)) => drop(given.insert(name, text)),
            _ => return Err(format!("--{name} needs a value")),
        }
    }
    if models.len() > 1 {
        return Err("give one of --saved_model_dir, --graph_def_file and --keras_model_file".into());
    }
    let combined = combine(&given)?.into_iter().map(OsString::from);
    Ok(models.into_iter().chain(combined).chain(ours).chain(rest).collect())
}

fn look_up(argument: &OsString) -> Option<(&'static str, &'static Flag, Option<OsString>)> {
    let text = argument.to_str()?.strip_prefix("--")?;
    let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b.into())));
    FLAGS.iter().find(|flag| flag.0 == name).map(|(name, flag)| (*name, flag, value))
}

fn truth(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

/// Our flags for those of theirs that hold lists or depend on each other.
fn combine(given: &BTreeMap<&str, String>) -> Result<Vec<String>, String> {
    let list = |name| given.get(name).into_iter().flat_map(|text| text.split(',').map(str::trim));
    let mut flags: Vec<String> =
        list("saved_model_signature_key").map(|key| format!("--signature={key}")).collect();
    flags.extend(list("input_arrays").map(|name| format!("--inputs={name}")));
    if let Some(shapes) = given.get("input_shapes") {
        let (names, count) = (list("input_arrays"), shapes.split(':').count());
        if names.clone().count() != count {
            return Err(format!(
                "--input_shapes has {count} shapes: --input_arrays must name as many"
            ));
        }
        let shaped = names.zip(shapes.split(':')).filter(|(_, sizes)| !sizes.is_empty());
        flags.extend(shaped.map(|(name, sizes)| {
            format!("--input-shape={name}={}", sizes.replace("None", "-1").replace('?', "-1"))
        }));
    }
    flags.extend(given.get("allow_custom_ops").map(|_| "--allow-custom-ops".into()));

    let mut mode = (given.get("quantize_to_float16").map(|_| "fp16"))
        .or(given.get("post_training_quantize").map(|_| "dynamic"));
    let mut allows_float = false;
    for ops in list("target_ops") {
        match ops {
            "TFLITE_BUILTINS" | "SELECT_TF_OPS" => allows_float = true,
            "TFLITE_BUILTINS_INT8" => mode = Some("int8"),
            "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8" => mode = Some("int16x8"),
            _ => {
                return Err(format!(
                    "--target_ops: '{ops}' is none of TFLITE_BUILTINS, SELECT_TF_OPS and \
                     TFLITE_BUILTINS_INT8"
                ));
            }
        }
        flags.extend((ops == "SELECT_TF_OPS").then(|| "--select-tf-ops".into()));
    }
    flags.extend(mode.map(|mode| format!("--quantize={mode}")));
    if matches!(mode, Some("int8" | "int16x8")) && !allows_float {
        flags.push("--integer-only".into());
    }
    Ok(flags)
}

#[cfg(test)]
mod tests {
    fn respell(line: &str) -> String {
        match super::respell(line.split(' ').map(Into::into).collect()) {
            Ok(words) => words.join(" ".as_ref()).into_string().unwrap(),
            Err(error) => error,
        }
    }

    #[test]
    fn their_flags_become_ours() {
        for (theirs, ours) in [
            ("--saved_model_dir m --output_file=o --enable_v1_converter", "m --output=o"),
            (
                "--graph_def_file=g --input_shapes -1,2::None --input_arrays=a,b,c --output_arrays=y",
                "g --inputs=a --inputs=b --inputs=c --input-shape=a=-1,2 --input-shape=c=-1 --outputs=y",
            ),
            (
                "--saved_model_signature_key=a,b --saved_model_tag_set=x,y",
                "--signature=a --signature=b --tags=x,y",
            ),
            ("--output_file=o --keras_model_file m.h5", "m.h5 --output=o"),
            ("--post_training_quantize m --allow_custom_ops False", "--quantize=dynamic m"),
            ("--post_training_quantize --quantize_to_float16", "--quantize=fp16"),
            (
                "--target_ops=TFLITE_BUILTINS,SELECT_TF_OPS --inference_type=FLOAT",
                "--select-tf-ops",
            ),
            ("--target_ops=TFLITE_BUILTINS_INT8", "--quantize=int8 --integer-only"),
            ("-o x -- --output_file", "-o x -- --output_file"),
        ] {
            assert_eq!(respell(theirs), ours);
        }
    }

    #[test]
    fn the_rest_say_what_to_use() {
        for (theirs, advice) in [
            ("--inference_type=QUANTIZED_UINT8", "--quantize int8"),
            ("--keras_model_file=m.h5 --saved_model_dir=m", "give one of"),
            ("--input_shapes=1:2 --input_arrays=a", "must name as many"),
            ("--output_file --allow_custom_ops", "needs a value"),
            ("--target_ops=ALL", "'ALL' is none of"),
        ] {
            assert!(respell(theirs).contains(advice), "{theirs}");
        }
    }
}
