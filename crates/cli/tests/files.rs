//! File tests. Each file under `tests/files` starts with `// RUN: tfmill ARGUMENTS`, where `%s` is
//! the file and `|` chains commands. What they print must equal the `.out` file beside it.
//! `BLESS=1 cargo test -p tfmill-cli --test files` writes those anew.

use libtest_mimic::{Arguments, Failed, Trial};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/files");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name, move || check(&path))
    };
    libtest_mimic::run(&Arguments::from_args(), inputs(&root).into_iter().map(trial).collect())
        .exit();
}

fn inputs(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| inputs(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|end| end == "mlir" || end == "pbtxt") => {
            vec![path.into()]
        }
        Err(_) => Vec::new(),
    }
}

fn check(path: &Path) -> Result<(), Failed> {
    let actual = transcript(path)?;
    let expected_path = path.with_extension("out");
    if std::env::var_os("BLESS").is_some() {
        return Ok(std::fs::write(expected_path, actual)?);
    }
    let expected = std::fs::read_to_string(&expected_path).unwrap_or_default();
    if actual == expected {
        return Ok(());
    }
    let line = actual.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count();
    let [expected, actual] =
        [&expected, &actual].map(|text| text.lines().nth(line).unwrap_or("the end"));
    Err(format!(
        "line {} of the output differs\nexpected: {expected}\n  actual: {actual}",
        line + 1
    )
    .into())
}

/// The last command's stdout, then every command's stderr and failing exit code.
fn transcript(path: &Path) -> Result<String, Failed> {
    let text = std::fs::read_to_string(path)?;
    let (_, line) =
        text.lines().next().and_then(|line| line.split_once("RUN:")).ok_or("no RUN line")?;
    let words = shlex::split(&line.replace("%s", path.file_name().unwrap().to_str().unwrap()))
        .ok_or("bad quotes")?;
    let (mut piped, mut messages) = (Vec::new(), String::new());
    for command in words.split(|word| word == "|") {
        let mut child = Command::new(env!("CARGO_BIN_EXE_tfmill"))
            .args(&command[1..])
            .current_dir(path.parent().unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child.stdin.take().unwrap().write_all(&piped)?;
        let output = child.wait_with_output()?;
        piped = output.stdout;
        messages += &String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => {}
            Some(code @ (1 | 2)) => messages += &format!("exit {code}\n"),
            _ => return Err(format!("tfmill crashed:\n{messages}").into()),
        }
    }
    Ok(String::from_utf8_lossy(&piped).into_owned() + &messages)
}
