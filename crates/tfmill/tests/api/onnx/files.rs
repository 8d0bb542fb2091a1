//! External data, and the ONNX files that are refused.

use super::convert;
use std::path::Path;
use tfmill::{Array, Arrays, ModelSource};
use tfmill_onnx_files::proto::{self, Message};

fn refusal(text: &str) -> String {
    convert(text, |_| {}).unwrap_err()
}

#[test]
fn all_ops_that_do_not_convert_are_listed_at_once() {
    let message = refusal(
        "opset 17\n in x f[2]\n a = Sharpen x\n b = Sharpen a\n c = Relu b\n d = their.Blur c
        graph body\n e = Twist x\n out e\n end\n f = If d then_branch=@body else_branch=@body
        g = Pad x [1,1] mode=smear\n unused = Unheard x\n out f\n out g",
    );
    let wanted = ["4 ops", "Sharpen of opset 17 at 'a', 'b'", "their.Blur", "Twist", "'smear'"];
    assert!(
        wanted.iter().all(|it| message.contains(it)) && !message.contains("Unheard"),
        "{message}"
    );
}

#[test]
fn faulty_graphs_are_refused_by_node() {
    let cases = [
        ("a = Neg y\n y = Neg a", "depends on itself"),
        ("y = Add x nowhere", "nothing gives the value 'nowhere'"),
        ("y = Add x f[3]", "Add of opset 21 at 'y'"),
        ("y = Add x i[2]", "Add of opset 21 at 'y'"),
        ("y = Gather x [2]", "the index 2"),
        ("y = Reshape x [3]", "Reshape of opset 21 at 'y'"),
        ("y = Cast x to=17", "float8e4m3fn"),
        ("opset 26\n y = Neg x", "up to opset 25"),
        ("function Again a\n b = own.Again a\n out b\n end\n y = own.Again x", "32 deep"),
        ("in wide d[2]\n y = Add wide wide", "--narrow-float64"),
    ];
    for (nodes, words) in cases {
        let message = refusal(&format!("in x f[2]\n{nodes}\n out y"));
        assert!(message.contains(words), "{nodes}: {message}");
    }
}

/// Writes a model that adds to its input two floats from the fourth byte of `location` on.
fn write_model(path: &Path, location: &str) {
    let file = super::notation::parse("in x f[2]\n y = Add x w\n out y").file;
    let mut model = proto::Model::decode(&file[..]).unwrap();
    let mut graph = proto::Graph::decode(model.graph.unwrap()).unwrap();
    let entry = |key: &str, value: &str| proto::Entry { key: key.into(), value: value.into() };
    let external = vec![entry("location", location), entry("offset", "4")];
    let weights = proto::Tensor {
        name: "w".into(),
        dims: vec![2],
        element: 1,
        external,
        is_external: true,
        ..Default::default()
    };
    graph.initializers.push(weights.encode_to_vec().into());
    model.graph = Some(graph.encode_to_vec().into());
    std::fs::write(path, model.encode_to_vec()).unwrap();
}

#[test]
fn external_data_must_lie_in_the_folder_of_the_model() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside"));
    let (model, inside) = (folder.join("m.onnx"), folder.join("data"));
    std::fs::create_dir(&folder).unwrap();
    let data = [0f32, 10.0, 20.0].map(f32::to_le_bytes).concat();
    [&inside, &outside].iter().for_each(|path| std::fs::write(path, &data).unwrap());
    std::fs::write(folder.join("short"), &data[..8]).unwrap();
    let feeds = Arrays::from_iter([("x", Array::new(&[2], vec![1f32, 2.0]).unwrap())]);
    let run = |model: ModelSource| {
        let outputs =
            tfmill::run_arrays(model, feeds.clone(), None).map_err(|it| it.to_string())?;
        Ok::<_, String>(outputs.get("y").unwrap().to_vec::<f32>().unwrap())
    };

    write_model(&model, "data");
    assert_eq!(run((&model).into()).unwrap(), [11.0, 22.0]);
    let in_memory = ModelSource::from_bytes(std::fs::read(&model).unwrap());
    assert!(run(in_memory).unwrap_err().contains("give the model's path"));
    assert!(tfmill::convert(&model, &inside, &Default::default()).is_err());
    assert_eq!(std::fs::read(&inside).unwrap(), data);

    let mut refused = vec![
        ("../outside", "outside the model's folder"),
        ("short", "cut short"),
        ("absent", "absent"),
    ];
    refused.push((outside.to_str().unwrap(), "outside the model's folder"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, folder.join("link")).unwrap();
        refused.push(("link", "through a link"));
    }
    for (location, words) in refused {
        write_model(&model, location);
        let message = run((&model).into()).unwrap_err();
        assert!(message.contains(words), "{location}: {message}");
    }
}
