//! Holds every rule of a conversion against the rows in `tests/rules/*.rules`, which are read as the
//! test runs. `RULE=merge_reshapes cargo test -p tfmill --lib rule_tests` runs the rows of one rule,
//! and `RULE=targets.rules:7` one row. Either shows the programs of those that fail.
//!
//! # Rows
//!
//! ```text
//! merge_reshapes: reshape(reshape(f[2,3], [6]), [3,2])
//! not merge_reshapes: reshape(transpose(f[2,3], [1,0]), [6])
//! ```
//!
//! A row applies the rule, and no other, to each op of the program. It must fire, leave valid IR,
//! and change no result on seeded inputs. After `not` it must not fire. A line that starts with a
//! blank goes on with the row above, and one that starts with `#` is a comment.
//!
//! | Before the colon | Stands for |
//! |---|---|
//! | `gather` | Each rule of that name, in any crate, that fires here |
//! | `tf-to-tfl/gradient` | Only the one under such a folder, if its namesake needs another row |
//! | `_` | Each closure that fires here |
//! | `pack pack_one` | Each of them, on a copy of its own |
//! | `matmul>dot` | The first, and then the second on what the first has made |
//!
//! | After the program | Means |
//! |---|---|
//! | `== Neg(x)`, `== [0.5, 2.]` | The results to expect. They may use the program's names. Numbers are TensorFlow's |
//! | `within 0.05` | The rule rounds differently, as quantized ops do |
//! | `fires only` | Nothing can run it. Say why in a comment |
//!
//! The interpreter runs StableHLO, and the `tf` ops that it has no kernel for, by lowering them. If
//! that takes the very rule under test, the comparison could not fail, so the row must have `==`.
//!
//! # Programs
//!
//! A program is statements with `;` between them. The last one lists the results.
//!
//! | Notation | Means |
//! |---|---|
//! | `x = ...`, `a, b = ...` | Names results |
//! | `f[2,3]`, `i[]`, `b[?]`, `c[4]`, `ui8[2]` | A seeded input: float32, int32, bool, complex64 or as MLIR says |
//! | `p[2]`, `w[2]` | An input of positive floats; a seeded constant of floats |
//! | `2`, `[[1.5, 2.]]`, `true`, `"a"`, `i64([1])`, `none` | A constant; an omitted operand |
//! | `input([0, 2])` | An input with these values |
//! | `Relu(x)`, `relu(x)`, `hlo.abs(x)`, `chlo.erf(x)` | A `tf`, a `tfl`, a StableHLO or any other op |
//! | `sum(x, [1], keep_dims=true)` | An attribute. The usual ones of `tfl` ops have defaults |
//! | `Cast(x) -> i`, `-> f[2]`, `-> (f[2], i[2])` | The result types, where they are not inferred |
//! | `{a f[], b f[]: add(a, b)}` | A region, or as an attribute a function |
//! | `` `#stablehlo<fft_type FFT>` `` | Any type or attribute, as MLIR writes it |
//!
//! A line `let twice(x) = add(x, x)` or `let image = f[1,4,4,2]` defines an abbreviation for the rest
//! of its file, or in `common.rules` for all files.

mod compare;
mod notation;
mod survey;
mod table;

use compare::{Results, results};
use notation::Program;
use std::collections::{BTreeMap, BTreeSet};
use survey::Known;
use table::{Claim, Row};
use tfmill_ir::{Result, ensure};
use tfmill_rewrite::{Census, Rule};

#[test]
fn every_rule_fires_and_computes_the_same() {
    let (rules, only) = (survey::rules(), std::env::var("RULE").ok());
    let mut rows = table::read();
    if let Some(only) = &only {
        let is_at = |row: &Row| row.place.ends_with(only);
        rows.retain(|row| is_at(row) || row.chains.concat().contains(only));
    }
    assert!(!rows.is_empty(), "no row names {only:?}");

    let (mut tested, mut faults) = (BTreeMap::new(), Vec::new());
    for row in &rows {
        let mut trial = Trial { row, rules: &rules, tested: &mut tested, shows: only.is_some() };
        faults.extend(trial.run().err().map(|fault| format!("{}: {}", row.place, fault.message)));
    }
    let untested = rules.iter().filter(|it| only.is_none() && !tested.contains_key(&it.rule));
    faults.extend(untested.map(|it| {
        format!("no row fires {}: add `{}: PROGRAM` to a file in tests/rules", it, it.name())
    }));
    assert!(faults.is_empty(), "{}\n\nThe notation is atop {}", faults.join("\n"), file!());

    let uncompared = tested.values().filter(|&&is_compared| !is_compared).count();
    let look_alikes = rows.iter().filter(|row| row.claim == Claim::Stays).count();
    println!("{} rules, of which {uncompared} only fire", tested.len());
    println!("{} rows, of which {look_alikes} are look-alikes", rows.len());
}

/// The work on one row.
struct Trial<'a> {
    row: &'a Row,
    rules: &'a [Known],
    /// The rules that have fired, and whether their results were compared.
    tested: &'a mut BTreeMap<Rule, bool>,
    /// Whether a fault comes with the program.
    shows: bool,
}

struct Rewrite<'a> {
    by: Vec<&'a Known>,
    result: Program,
}

/// What a program must give, and the rules that it took to find out.
struct Expected {
    results: Results,
    lowered_by: BTreeSet<Rule>,
}

impl<'a> Trial<'a> {
    fn run(&mut self) -> Result {
        let program = notation::build(&self.row.program)?;
        let expected =
            (self.row.claim == Claim::Same).then(|| self.expected(&program)).transpose()?;
        for chain in &self.row.chains {
            let rewrites = self.rewrites(chain, &program)?;
            let is_idle = rewrites.is_empty() && self.row.claim != Claim::Stays;
            ensure!(!is_idle, "{} does not fire{}", chain.join(">"), self.show(&program));
            for Rewrite { by, result } in rewrites {
                self.judge(&by, &result, expected.as_ref()).map_err(|fault| {
                    let names: Vec<_> = by.iter().map(ToString::to_string).collect();
                    format!("{} {}{}", names.join(" and "), fault.message, self.show(&result))
                })?;
            }
        }
        Ok(())
    }

    fn expected(&self, program: &Program) -> Result<Expected> {
        let reference = self.row.reference.as_deref().map(notation::build).transpose()?;
        let (results, census) = Census::of(|| match reference {
            Some(reference) => results(&reference.without_dead_ops()),
            None => results(program),
        });
        let results = results.map_err(|it| format!("before the rule: {}", it.message))?;
        Ok(Expected { results, lowered_by: census.fired })
    }

    /// Each way in which rules of these names fire one after the other.
    fn rewrites(&self, chain: &[String], program: &Program) -> Result<Vec<Rewrite<'a>>> {
        let mut rewrites = vec![Rewrite { by: Vec::new(), result: program.clone() }];
        for name in chain {
            let named: Vec<_> = self.rules.iter().filter(|it| it.is_called(name)).collect();
            ensure!(!named.is_empty(), "no conversion has a rule {name}");
            for earlier in std::mem::take(&mut rewrites) {
                rewrites.extend(named.iter().filter_map(|&known| {
                    let result = known.apply(&earlier.result)?;
                    Some(Rewrite { by: [&earlier.by[..], &[known]].concat(), result })
                }));
            }
        }
        Ok(rewrites)
    }

    fn judge(&mut self, by: &[&Known], result: &Program, expected: Option<&Expected>) -> Result {
        ensure!(self.row.claim != Claim::Stays, "fires on a look-alike");
        for known in by {
            *self.tested.entry(known.rule).or_default() |= expected.is_some();
        }
        result.verify().map_err(|fault| format!("leaves invalid IR: {}", fault.message))?;
        let Some(expected) = expected else { return Ok(()) };
        let is_circular = by.iter().any(|it| expected.lowered_by.contains(&it.rule));
        ensure!(!is_circular, "would be compared with itself: give the results after `==`");
        compare::same(&results(result)?, &expected.results, self.row.tolerance)
    }

    fn show(&self, program: &Program) -> String {
        if self.shows { format!("\n{:?}", program.module) } else { String::new() }
    }
}

/// The harness itself, on rules that are wrong on purpose.
#[test]
fn wrong_rules_and_empty_comparisons_are_caught() {
    let wrong = tfmill_rewrite::rules!["tfl.abs" => |rw, op| rw.operand(op, 0)];
    let mut rules = survey::rules();
    rules.push(Known { rule: wrong[0], owners: Vec::new() });
    let cases = [
        ("_: abs(f[8])", "gives"),
        ("not _: abs(f[8])", "look-alike"),
        ("merge_reshapes: reshape(f[2,3], [6])", "does not fire"),
        ("cube_root: hlo.cbrt(f[4])", "compared with itself"),
        ("rgb_to_hsv: RGBToHSV(p[2,3])", "compared with itself"),
        ("_: abs(log([-1.]))", "no finite number"),
    ];
    for (text, words) in cases {
        let row = &table::rows("test", text, &mut Default::default())[0];
        let mut trial = Trial { row, rules: &rules, tested: &mut BTreeMap::new(), shows: false };
        let fault = trial.run().expect_err(text).message;
        assert!(fault.contains(words), "{text}: {fault}");
    }
}
