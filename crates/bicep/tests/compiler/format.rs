//! The formatter. Bicep's own baselines are run by `cargo xtask conformance format`.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use tendon_bicep::Compiler;
use tendon_bicep::format::{Formatted, IndentKind, NewlineKind, Settings};
use tendon_bicep::syntax::{self, FileKind};
use tendon_diagnostics::{Diagnostic, SourceFile};

use crate::robustness::{LIBRARY, SOURCE};
use crate::{Memory, build, options};

fn format_with(settings: Settings, files: &[(&str, &str)]) -> Result<Formatted, Vec<Diagnostic>> {
    Compiler::new(Memory::of(files), options()).format(Path::new(files[0].0), settings)
}

fn narrow(width: u32) -> Settings {
    Settings { width: Some(width), ..Settings::default() }
}

#[track_caller]
fn check(settings: Settings, source: &str, expected: &str) {
    for text in [source, expected] {
        assert_eq!(format_with(settings, &[("main.bicep", text)]).unwrap().text, expected);
    }
}

/// The expected file is what Bicep 0.29.47 makes of the other at a width of 60.
#[test]
fn the_layout_is_biceps() {
    check(narrow(60), include_str!("format/messy.bicep"), include_str!("format/tidy.bicep"));
}

#[test]
fn a_long_file_is_laid_out_as_its_pieces_are() {
    let (messy, tidy) = (include_str!("format/messy.bicep"), include_str!("format/tidy.bicep"));
    let long = |piece: &str| vec![piece.trim(); 20_000 / piece.len() + 1].join("\n\n") + "\n";
    let count = 20_000 / tidy.len() + 1;
    let [source, expected] = [messy, tidy].map(|piece| vec![piece.trim(); count].join("\n\n") + "\n");
    check(narrow(60), &source, &expected);
    assert_eq!(
        format_with(narrow(60), &[("a.bicep", &source.replace('\n', "\r\n"))]).unwrap().text,
        expected
    );

    // What only looks like a declaration stays as it is.
    let inner = long("var   a   =   1");
    for source in [format!("var v = '''\n{inner}'''\n"), format!("/*\n{inner}*/\n")] {
        check(narrow(60), &source, &source);
    }
    let errors = format_with(narrow(60), &[("a.bicep", &format!("{inner}var b = ("))]).unwrap_err();
    assert_eq!(errors[0].location.as_ref().unwrap().line(), inner.lines().count() + 1);
    let warned = format_with(narrow(60), &[("a.bicep", &format!("{inner}var b = '''a\r\nb'''"))]).unwrap();
    assert_eq!(warned.warning.unwrap().location.as_ref().unwrap().line(), inner.lines().count() + 1);
}

/// Bicep's own output for each of these does not compile, or lacks the comment.
#[test]
fn what_bicep_would_damage_stays_whole() {
    for source in [
        "type t = [\n  @minValue(1)\n  int\n]\n",
        "type t = {\n  */* any */ : int\n}\n",
        "type t = [\n  int\n  'a rather long choice'\n    | 'another long choice'\n]\n",
        "var v = f(\n  // nothing\n)\n",
        "var v = [\n  a ? b : c // why\n]\n",
        "var v = f(\n  x => x // why\n)\n",
        "type t = int? ?\n",
    ] {
        check(narrow(40), source, source);
    }
    let flat = "type t = { @minValue(1)\n a: int }";
    check(narrow(40), flat, "type t = {\n  @minValue(1)\n  a: int\n}\n");
}

/// Bicep needs a second run for this: its first puts each argument on a line of its own.
#[test]
fn one_run_is_enough() {
    let source = "var v = union(a, { first: 'a long value', second: 'another' })";
    check(narrow(40), source, "var v = union(a, {\n  first: 'a long value'\n  second: 'another'\n})\n");
}

#[test]
fn a_union_may_start_on_the_line_after_a_variable() {
    let broken = "var v\n  | 'a rather long choice'\n  | 'another long choice' = 'another long choice'\n";
    check(narrow(40), "var v 'a rather long choice' | 'another long choice' = 'another long choice'", broken);
}

#[test]
fn experimental_declarations_are_formatted() {
    let source = "assert  ok=1==1\ntest  t 'a.bicep'={params:{a:1}}";
    check(narrow(60), source, "assert ok = 1 == 1\ntest t 'a.bicep' = { params: { a: 1 } }\n");
    let files = [("a.bicepparam", "using 'a.bicep' with{a:1}\nextensionConfig  k  with{}")];
    let expected = "using 'a.bicep' with { a: 1 }\nextensionConfig k with {}\n";
    assert_eq!(format_with(narrow(60), &files).unwrap().text, expected);
}

/// Bicep 0.29.47 too leaves no space after `resource`.
#[test]
fn words_in_a_type_are_told_from_names() {
    check(
        Settings::default(),
        "param  a  resource  'A.B/c@2024-01-01'",
        "param a resource'A.B/c@2024-01-01'\n",
    );
    check(Settings::default(), "type a =  true|null", "type a = true | null\n");
}

/// As in Bicep 0.29.47, and in the baselines of 0.46.
#[test]
fn a_list_of_nothing_but_spreads_does_not_stay_broken() {
    let source = "var a = {\n...b\n}\nvar c = [\n...d\n...e\n]\nvar f = [\n...g\n1\n]";
    check(Settings::default(), source, "var a = { ...b }\nvar c = [...d, ...e]\nvar f = [\n  ...g\n  1\n]\n");
}

#[test]
fn flags_win_over_the_configuration() {
    let config = r#"{"formatting": {"indentSize": 4, "newlineKind": "crlf", "insertFinalNewline": false, "width": 10}}"#;
    let files = [("app/main.bicep", "\u{feff}var a = [1, 2]"), ("bicepconfig.json", config)];
    let text = |settings| format_with(settings, &files).unwrap().text;
    assert_eq!(text(Settings::default()), "var a = [\r\n    1\r\n    2\r\n]");
    let (indent_kind, newline_kind) = (Some(IndentKind::Tab), Some(NewlineKind::Lf));
    assert_eq!(text(Settings { indent_kind, newline_kind, ..Settings::default() }), "var a = [\n\t1\n\t2\n]");
}

#[test]
fn a_wrong_setting_stops_the_formatter_and_no_build() {
    for (setting, named) in [
        (r#""indentKind": "Tabs""#, "`Tabs`"),
        (r#""widht": 80"#, "`widht`"),
        (r#""width": 80, "indentSize": 4.0"#, "`formatting.indentSize`"),
    ] {
        let config = format!(r#"{{"formatting": {{{setting}}}}}"#);
        let files = [("main.bicep", "output a int = 1"), ("bicepconfig.json", &config)];
        let errors = format_with(Settings::default(), &files).unwrap_err();
        assert!(errors[0].message.contains(named), "{errors:?}");
        assert!(!build(&files).has_errors());
    }
}

#[test]
fn a_string_whose_line_breaks_change_is_pointed_out() {
    let format = |source| format_with(Settings::default(), &[("main.bicep", source)]).unwrap();
    let changed = format("var a = 1\r\nvar b = '''\r\nx\r\n'''\r\n");
    assert_eq!(changed.text, "var a = 1\nvar b = '''\nx\n'''\n");
    assert_eq!(changed.warning.unwrap().location.as_ref().unwrap().line(), 2);
    assert!(format("var a = 'x' /* a\r\nb */\r\n").warning.is_none());
}

#[test]
fn only_syntax_errors_stop_it() {
    for source in ["var a = [1", "var a = 'x", "assert a = 1 2", "test t 'a' = {", "/* open"] {
        assert!(format_with(Settings::default(), &[("main.bicep", source)]).is_err(), "{source}");
    }
    check(
        Settings::default(),
        "module m  'gone.bicep' = {a:unknown}",
        "module m 'gone.bicep' = { a: unknown }\n",
    );
}

#[test]
fn the_deepest_nesting_is_formatted() {
    let source = format!("var v = {}1{}", "f(1, [".repeat(190), "])".repeat(190));
    let text = format_with(Settings::default(), &[("main.bicep", &source)]).unwrap().text;
    check(Settings::default(), &text, &text);
}

/// `None` after a syntax error.
fn comments(source: &str) -> Option<Vec<String>> {
    let (program, errors) = syntax::parse(&SourceFile::new("main.bicep", source), FileKind::Bicep);
    let comments = program.comments.iter().map(|span| source[span.range()].to_owned());
    let pragmas = program.pragmas.iter().map(|pragma| pragma.codes.join(" "));
    errors.is_empty().then(|| comments.chain(pragmas).collect())
}

const FILLINGS: [&str; 10] = [
    "/* a */",
    "/* b\n */",
    "// c\n",
    "\n// d\n",
    "\n\n/* e */",
    "\n#disable-next-line  f\n",
    "\n",
    "\n\n",
    ",",
    "|",
];

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn formatting_settles_and_keeps_comments_and_meaning(
        source in select(vec![SOURCE, include_str!("format/dense.bicep")]),
        edits in prop::collection::vec((any::<Index>(), select(&FILLINGS[..])), 0..30),
        width in 0..100_u32,
        indent_size in 0..5_u8,
    ) {
        let mut source = source.to_owned();
        for (place, filling) in edits {
            let signs: Vec<_> = source.match_indices(|c: char| " \n()[]{}:?|.".contains(c)).collect();
            let at = place.get(&signs).0 + place.index(signs.len() * 2) % 2;
            let edited = [&source[..at], filling, &source[at..]].concat();
            if comments(&edited).is_some() {
                source = edited;
            }
        }
        let settings = Settings { indent_size: Some(indent_size), ..narrow(width) };
        let format = |text: &str| match format_with(settings, &[("main.bicep", text)]) {
            Ok(formatted) => formatted.text,
            Err(errors) => panic!("{errors:?} for\n{text}"),
        };
        let built = |text: &str| {
            build(&[("main.bicep", text), ("lib.bicep", LIBRARY)]).template.map(|template| template.to_json())
        };
        let once = format(&source);
        prop_assert_eq!(&format(&once), &once);
        prop_assert_eq!(comments(&once), comments(&source));
        prop_assert_eq!(built(&once), built(&source));
    }
}
