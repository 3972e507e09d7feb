//! Mistakes that the front end and the driver report.

use crate::{build, errors};

/// Lines that end in `//! CODE` must have that error, and no other line may have one.
#[track_caller]
fn check(source: &str) {
    let marked =
        source.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("//! ")?.1)));
    let expected: Vec<_> = marked.map(|(number, code)| format!("main.bicep:{number} {code}")).collect();
    assert_eq!(errors(&build(&[("main.bicep", source)])), expected);
}

#[test]
fn all_syntax_errors_show_in_one_run_and_each_once() {
    check(
        r"param //! BCP013
var a = 1 + //! BCP009
var b = {
  c 1 //! BCP018
  d: [1 2] //! BCP236
}
var e = 'a\qb' //! BCP006
var f = 9223372036854775808 //! BCP010
varr g = 1 //! BCP007
output h int = a",
    );
}

#[test]
fn an_unclosed_bracket_does_not_swallow_the_next_declaration() {
    // Bicep 0.29 refuses each of these, and the source of 0.46 has no place for their line breaks.
    check("var a = true ? //! BCP009\n 1 : //! BCP009\n 2");
    check("var a = [for x in [1]: //! BCP009\n x]\nvar b = max(1 //! BCP237\n , 2)");
    check("var a = [for (x, //! BCP249\n i) in [1]: x]\ntype t = (int //! BCP018\n)[]");
    check("resource r 'A.B/c@2020-01-01' = if (true) //! BCP018\n{ name: 'r' }");
    check("var a = [1 //! BCP018\nvar b = concat('x' //! BCP018\nvar c = nothing //! BCP057");
    for next in ["@description('x')\nparam q object", "resource q 'A.B/c@2020-01-01' = { name: 'q' }"] {
        let open = "resource r 'A.B/c@2020-01-01' = {\n  name: 'r'\n  properties: {\n} //! BCP018";
        check(&format!("{open}\n{next}\noutput o string = q.id"));
    }
}

#[test]
fn names_must_be_declared_once_and_without_cycles() {
    check(
        "param name string //! BCP028
var name = 1 //! BCP028
var location = 'x'
var near = locatoin //! BCP082
var own = own //! BCP079
var a = b //! BCP080
var b = a //! BCP080
output location string = location",
    );
}

#[test]
fn names_of_one_kind_must_differ_in_more_than_case() {
    check(
        "param a int
param A int //! BCP353
var b = 1
var B = 1 //! BCP353
output a int = 1
output A int = 1 //! BCP353
type c = { d: int, D: int } //! BCP353
type C = int //! BCP353
func e() int => 1
func E() int => 1 //! BCP353
param f int
var F = 1",
    );
    let main = "import { Size } from 'lib.bicep'\nvar size = 1";
    let build = build(&[("main.bicep", main), ("lib.bicep", "@export()\nvar Size = 2")]);
    assert_eq!(errors(&build), ["main.bicep:2 BCP353"]);
}

#[test]
fn a_part_of_a_type_cannot_be_itself() {
    check("type t = { p: t.p } //! BCP289");
}

#[test]
fn experimental_features_are_refused_by_name() {
    let build = build(&[("main.bicep", "assert ok = true")]);
    assert!(build.diagnostics[0].message.contains("`assertions`"), "{:?}", build.diagnostics);
}

#[test]
fn paths_and_references_are_checked() {
    check(
        r"module a 'gone.bicep' = {} //! BCP091
module b 'lib\\b.bicep' = {} //! BCP098
module c 'main.bicep' = {} //! BCP094
module d 'br:host/../../etc:1' = {} //! BCP195
module e 'br:host/a:../x' = {} //! BCP198
module f 'br:../a:1' = {} //! BCP193
module g 'ts:../../x:1' = {} //! BCP194
module h 'br/mine:a:1' = {} //! BCP213
module i 'br/public:avm/a:1' = {} //! BCP190",
    );
}

#[test]
fn files_that_use_each_other_are_refused() {
    let build = build(&[("a.bicep", "module b 'b.bicep' = {}"), ("b.bicep", "import * as a from 'a.bicep'")]);
    assert_eq!(errors(&build), ["a.bicep:1 BCP095", "b.bicep:1 BCP095"]);
}

#[test]
fn an_error_in_a_module_is_shown_in_that_module() {
    let build = build(&[("a.bicep", "module b 'b.bicep' = {}"), ("b.bicep", "\nvar x =")]);
    assert_eq!(errors(&build), ["a.bicep:1 BCP104", "b.bicep:2 BCP009"]);
    assert!(build.template.is_none());
}

#[test]
fn a_scope_chosen_by_a_condition_is_ignored_with_a_warning_that_a_pragma_silences() {
    let warnings = |pragma: &str| {
        let source = format!(
            "param on bool\nvar group = on ? resourceGroup() : resourceGroup('x')\n\
             module m 'm.bicep' = {{\n{pragma}\n  scope: group\n}}"
        );
        let build = build(&[("main.bicep", &source), ("m.bicep", "")]);
        build.diagnostics.iter().filter_map(|each| each.code.clone()).collect::<Vec<_>>()
    };
    assert_eq!(warnings(""), ["scope-ignored"]);
    assert_eq!(warnings("#disable-next-line scope-ignored"), [""; 0]);
}
