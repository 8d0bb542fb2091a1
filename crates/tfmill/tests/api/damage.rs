//! The fuzz targets on seeded mutants of their seeds, and on every input that once broke them.

#[path = "../../../../fuzz/src/mutate.rs"]
mod mutate;
#[path = "../../../../fuzz/src/seeds.rs"]
pub mod seeds;
#[path = "../../../../fuzz/src/targets.rs"]
mod targets;

use crate::repository;
use targets::{TARGETS, Target};

const MUTANTS: usize = 400;

/// Whether the input was accepted.
fn survives(target: &Target, input: &[u8], what: &str) -> bool {
    let outcome = std::panic::catch_unwind(|| (target.read)(input).map_err(|it| it.to_string()));
    let outcome = outcome.unwrap_or_else(|_| panic!("{} panicked on {what}", target.name));
    let message = outcome.as_ref().err().map_or("", String::as_str);
    assert!(!message.contains("internal error"), "{} on {what}: {message}", target.name);
    outcome.is_ok()
}

#[test]
fn mutants_are_read_or_refused() {
    for target in &TARGETS {
        let seeds = (target.seeds)();
        let is_accepted = |&index: &usize| {
            let mutant = mutate::mutant(&seeds[index * 7919 % seeds.len()], index as u64);
            survives(target, &mutant, &format!("mutant {index}"))
        };
        let accepted = (0..MUTANTS).filter(is_accepted).count();
        // All or none would mean that the mutants do not reach the reader.
        assert!((5..MUTANTS).contains(&accepted), "{} accepted {accepted}", target.name);
    }
}

#[test]
fn findings_stay_fixed() {
    for entry in repository().join("fuzz/findings").read_dir().unwrap() {
        let (path, name) = entry.map(|it| (it.path(), it.file_name().into_string())).unwrap();
        let name = name.unwrap();
        let target = TARGETS.iter().find(|it| name.starts_with(&format!("{}-", it.name))).unwrap();
        survives(target, &std::fs::read(path).unwrap(), &name);
    }
}
