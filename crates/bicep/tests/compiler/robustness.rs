//! No input makes the compiler panic or hang, and a failure always says why.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::{build, errors};

pub const SOURCE: &str = "import * as lib from 'lib.bicep'
@discriminator('k')
type t = { k: 'a', v: t[]? } | { k: 'b', *: lib.pair[0] }
@minLength(1)
param p string = '${1}x'
var v = [for (x, i) in [1, 2]: { '${x}': i }]
func f(a int) int => a > 0 ? -a : lib.n
resource r 'A.B/c@2020-01-01' = if (!empty(p)) {
  name: p
  properties: { a: map(v, x => { ...x, b: f(1) })[?0].b, c: [for x in v: x] }
  resource d 'd' existing = { name: 'd' }
}
module m 'lib.bicep' = [for x in v: { params: { s: r::d.properties.s }, dependsOn: [r] }]
output o string = m[0].outputs.?s ?? '''
text'''
";
pub const LIBRARY: &str =
    "@export()\ntype pair = [string, int]\n@export()\nvar n = 1\nparam s string\noutput s string = s";
const PIECES: &str = "( ) [ ] { } ' ''' ${ $ \\ \n , . : :: ? ! @ # /* = => ... | < * - 1 é for in if existing \
                      resource param var type func any( null r m t v p f lib this";

fn always_answers(source: &str) {
    let build = build(&[("main.bicep", source), ("lib.bicep", LIBRARY)]);
    assert_ne!(build.template.is_some(), build.has_errors(), "{source}");
    build.diagnostics.iter().for_each(|diagnostic| assert!(!diagnostic.render(false).is_empty()));
    build.template.iter().for_each(|template| assert!(template.source_map().locate("/nothing").is_none()));
}

#[test]
fn every_half_typed_file_gets_an_answer() {
    assert_eq!(errors(&build(&[("main.bicep", SOURCE), ("lib.bicep", LIBRARY)])), [""; 0]);
    (0..SOURCE.len()).for_each(|end| always_answers(&SOURCE[..end]));
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_files_get_an_answer(
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, select(PIECES.split(' ').collect::<Vec<_>>())), 1..4),
    ) {
        let mut source = SOURCE.to_owned();
        for (place, length, piece) in edits {
            let start = source.floor_char_boundary(place.index(source.len()));
            source.replace_range(start..source.floor_char_boundary(start + length), piece);
        }
        always_answers(&source);
    }

    #[test]
    fn any_text_survives_a_string_literal(text in any::<String>()) {
        let escaped: String = text.chars().map(|character| character.escape_unicode().to_string()).collect();
        let document = crate::output(build(&[("p.bicepparam", &format!("using none\nparam p = '{escaped}'"))]));
        prop_assert_eq!(document["parameters"]["p"]["value"].as_str(), Some(text.as_str()));
    }
}

#[track_caller]
fn is_refused(source: &str, code: &str) {
    let errors = errors(&build(&[("main.bicep", source)]));
    assert!(!errors.is_empty() && errors.iter().all(|error| error.ends_with(code)), "{errors:?}");
}

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{a:", "}"), ("'${", "}'"), ("1+", ""), ("x=>", ""), ("", ".a")]
    {
        is_refused(&format!("param x any\nvar v = {}x{}", open.repeat(20_000), close.repeat(20_000)), "");
    }
    is_refused(&format!("type t = {}int{}", "{a:".repeat(20_000), "}".repeat(20_000)), "nesting-limit");
    is_refused(&format!("type t = int{}", "[]".repeat(20_000)), "nesting-limit");
}

#[test]
fn values_that_double_at_each_step_are_refused() {
    let text = "x".repeat(10_000);
    let steps = (1..60).map(|n| format!("var v{n} = concat(v{0}, v{0})\n", n - 1)).collect::<String>();
    is_refused(&format!("var v0 = reference('{text}').a\n{steps}"), "size-limit");
}

#[test]
fn a_file_of_too_many_tokens_gets_one_error() {
    let source = format!("var v = [{}]", "1,".repeat(1_000_000));
    assert_eq!(errors(&build(&[("main.bicep", &source)])), ["main.bicep:1 size-limit"]);
}

#[test]
fn yaml_aliases_that_double_at_each_step_are_refused() {
    let steps = (1..60).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    let files =
        [("main.bicep", "var v = loadYamlContent('a.yaml')"), ("a.yaml", &format!("a0: &a0 x\n{steps}"))];
    assert_eq!(errors(&build(&files)), ["main.bicep:1 BCP340"]);
}

#[test]
fn a_long_chain_of_variables_is_compiled() {
    let chain = (1..20_000).rev().map(|n| format!("var v{n} = v{} + 1\n", n - 1)).collect::<String>();
    assert_eq!(
        crate::template(&format!("{chain}var v0 = 0"))["variables"]["v19999"],
        "[add(variables('v19998'), 1)]"
    );
}

#[test]
fn folders_that_link_to_themselves_get_one_error() {
    struct Endless;
    impl tendon_bicep::Files for Endless {
        fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
            match path.ends_with("main.bicep") {
                true => Ok("module a 'a/main.bicep' = {}\nmodule b 'b/main.bicep' = {}".into()),
                false => Err(io::ErrorKind::NotFound.into()),
            }
        }

        fn list(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
            Ok(Vec::new())
        }
    }
    let build =
        tendon_bicep::Compiler::new(Arc::new(Endless), crate::options()).compile(Path::new("main.bicep"));
    let codes: Vec<_> = build.diagnostics.iter().map(|it| it.code.as_deref()).collect();
    assert_eq!(codes, [Some("size-limit")]);
}

#[test]
fn modules_nested_past_the_limit_are_refused() {
    let files: Vec<_> =
        (0..200).map(|n| (format!("{n}.bicep"), format!("module m '{}.bicep' = {{}}", n + 1))).collect();
    let files: Vec<_> =
        files.iter().map(|(path, text)| (path.as_str(), text.as_str())).chain([("200.bicep", "")]).collect();
    assert!(errors(&build(&files)).contains(&"149.bicep:1 size-limit".into()));
}
