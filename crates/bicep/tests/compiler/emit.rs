//! The forms that the official compiler writes, as its published outputs show them.

use serde_json::{Value as Json, json};

use crate::{build, output, template};

const DECLARATIONS: &str = "
param p object
param on bool
resource one 'My.Rp/things@2020-01-01' = if (on) { name: 'one' }
resource many 'My.Rp/things@2020-01-01' = [for n in p.names: { name: n }]
resource far 'My.Rp/things/parts@2020-01-01' existing = { name: 'a/b', scope: resourceGroup('other') }
var read = one.properties.size
";

#[track_caller]
fn check(expression: &str, expected: impl Into<Json>) {
    let template = template(&format!("{DECLARATIONS}output o any = {expression}"));
    assert_eq!(template["outputs"]["o"]["value"], expected.into());
}

#[test]
fn strings_are_escaped_for_arm() {
    check(r"'[a]'", "[[a]");
    check(r"'{${p.a}} it\'s \u{1F600}'", "[format('{{{0}}} it''s 😀', parameters('p').a)]");
    check("$$'''\n${a}$${p.a}'''", "[format('${{a}}{0}', parameters('p').a)]");
    check("{ copy: 1 }", json!({ "[string('copy')]": 1 }));
    check("{ Copy: 1 }", json!({ "[string('Copy')]": 1 }));
}

#[test]
fn operators_keep_their_precedence() {
    check("p.a ?? 1 + 2 * -p.b", "[coalesce(parameters('p').a, add(1, mul(2, sub(0, parameters('p').b))))]");
    check(
        "p.a !~ 'x' || !on",
        "[or(not(equals(toLower(parameters('p').a), toLower('x'))), not(parameters('on')))]",
    );
    check("p.a + 5000000000", "[add(parameters('p').a, json('5000000000'))]");
    check("[1, ...p.a]", "[flatten(createArray(createArray(1), parameters('p').a))]");
}

#[test]
fn safe_access_covers_the_rest_of_the_chain_up_to_parentheses() {
    check("p.?a!.b[^1]", "[tryGet(parameters('p'), 'a', 'b', createObject('value', 1, 'fromEnd', true()))]");
    check("(p.?a).b", "[tryGet(parameters('p'), 'a').b]");
    check("one.?id", "[if(parameters('on'), resourceId('My.Rp/things', 'one'), null())]");
}

#[test]
fn resources_become_ids_and_reads() {
    check("many[2].id", "[resourceId('My.Rp/things', parameters('p').names[2])]");
    check("read", "[reference(resourceId('My.Rp/things', 'one'), '2020-01-01').size]");
    check("one.listKeys()", "[listKeys(resourceId('My.Rp/things', 'one'), '2020-01-01')]");
    check(
        "far.id",
        "[extensionResourceId(format('/subscriptions/{0}/resourceGroups/{1}', subscription().subscriptionId, \
         'other'), 'My.Rp/things/parts', split('a/b', '/')[0], split('a/b', '/')[1])]",
    );
}

#[test]
fn a_choice_between_resources_is_made_before_the_property_is_read() {
    check("(on ? one : many[0]).name", "[if(parameters('on'), 'one', parameters('p').names[0])]");
}

#[test]
fn newer_features_choose_language_version_2() {
    for (source, version) in [
        ("param a string", Json::Null),
        ("param a string?", json!("2.0")),
        ("@secure()\noutput a string = 'x'", json!("2.0")),
        (
            "@nullIfNotFound()\nresource r 'A.B/c@2020-01-01' existing = { name: 'r' }",
            json!("2.1-experimental"),
        ),
    ] {
        assert_eq!(template(source)["languageVersion"], version, "{source}");
    }
}

#[test]
fn order_passes_through_an_existing_resource_with_its_index() {
    let template = template(
        "param unused string?
resource net 'A.B/nets@2020-01-01' = [for i in range(0, 4): { name: 'n${i}' }]
resource sub 'A.B/nets/subs@2020-01-01' existing = [for i in range(0, 2): { parent: net[i * 2], name: 's' }]
resource byId 'A.B/apps@2020-01-01' = { name: 'a', properties: { id: sub[1].id } }
resource reader 'A.B/apps@2020-01-01' = { name: 'b', properties: { x: sub[1].properties.x } }",
    );
    assert_eq!(
        template["resources"]["byId"]["dependsOn"],
        json!(["[format('net[{0}]', mul(range(0, 2)[1], 2))]"])
    );
    assert_eq!(template["resources"]["reader"]["dependsOn"], json!(["[format('sub[{0}]', 1)]"]));
}

#[test]
fn an_item_of_a_variable_loop_waits_only_for_its_own_resource() {
    let template = template(
        "param unused string?
resource net 'A.B/nets@2020-01-01' = [for i in range(0, 4): { name: 'n${i}' }]
var ids = [for (_, i) in range(0, 4): net[i].id]
resource one 'A.B/apps@2020-01-01' = { name: 'a', properties: { id: ids[2] } }
resource all 'A.B/apps@2020-01-01' = { name: 'b', properties: { id: ids[2], ids: ids } }",
    );
    assert_eq!(template["resources"]["one"]["dependsOn"], json!(["[format('net[{0}]', 2)]"]));
    assert_eq!(template["resources"]["all"]["dependsOn"], json!(["net"]));
}

#[test]
fn module_parameters_are_wrapped_inside_each_branch() {
    let main = "param on bool
resource vault 'Microsoft.KeyVault/vaults@2023-07-01' existing = { name: 'v' }
module m 'm.bicep' = { params: { key: on ? vault.getSecret('s') : '' } }
@secure()
output key string = m.outputs.key";
    let module = "@secure()\nparam key string\n@secure()\noutput key string = key";
    let template = output(build(&[("main.bicep", main), ("m.bicep", module)]));
    assert_eq!(template["resources"]["m"]["name"], "[format('m-{0}', uniqueString('m', deployment().name))]");
    assert_eq!(
        template["resources"]["m"]["properties"]["parameters"]["key"],
        "[if(parameters('on'), createObject('reference', createObject('keyVault', createObject('id', \
         resourceId('Microsoft.KeyVault/vaults', 'v')), 'secretName', 's')), createObject('value', ''))]"
    );
    assert_eq!(template["outputs"]["key"]["value"], "[listOutputsWithSecureValues('m', '2025-04-01').key]");
}

#[test]
fn outputs_are_read_from_modules_that_pass_through_lambdas() {
    let main = "module all 'm.bicep' = [for i in range(0, 2): { name: '${i}' }]
output o array = map(filter(all, m => m.outputs.n > 0), m => m.outputs.n)";
    assert_eq!(
        output(build(&[("main.bicep", main), ("m.bicep", "output n int = 1")]))["outputs"]["o"]["value"],
        "[map(filter(references('all'), lambda('m', greater(lambdaVariables('m').outputs.n.value, 0))), \
         lambda('m', lambdaVariables('m').outputs.n.value))]"
    );
}

#[test]
fn types_may_refer_to_themselves_and_to_parts_of_others() {
    let template = template(
        "type leaf = { kind: 'leaf', sizes: size[] }
type size = 'b' | 'a' | null
@discriminator('kind')
type tree = leaf | { kind: 'fork', left: tree? }
type part = leaf.sizes[*]
type tags = resourceInput<'A.B/c@2020-01-01'>.properties.tags",
    );
    let types = &template["definitions"];
    assert_eq!(types["size"], json!({ "type": "string", "allowedValues": ["a", "b"], "nullable": true }));
    assert_eq!(types["tree"]["discriminator"]["mapping"]["leaf"], json!({ "$ref": "#/definitions/leaf" }));
    assert_eq!(types["part"], json!({ "$ref": "#/definitions/leaf/properties/sizes/items" }));
    let source = json!({ "source": "A.B/c@2020-01-01#properties/properties/properties/tags" });
    assert_eq!(types["tags"], json!({ "metadata": { "__bicep_resource_derived_type!": source } }));
}

#[test]
fn a_union_takes_in_the_values_and_variants_of_imported_types() {
    let library = "@export()\ntype marks = '[a]' | '[b'\n@export()\ntype cat = { kind: 'cat' }\n\
                   @export()\n@discriminator('kind')\ntype pet = cat | { kind: 'dog' }";
    let main = "import { marks, pet } from 'lib.bicep'\ntype more = marks | 'c'\n\
                @discriminator('kind')\ntype animal = pet | { kind: 'owl' }";
    let types = &output(build(&[("main.bicep", main), ("lib.bicep", library)]))["definitions"];
    assert_eq!(types["more"]["allowedValues"], json!(["[[a]", "[b", "c"]));
    let mapping = types["animal"]["discriminator"]["mapping"].as_object().unwrap();
    assert_eq!(mapping.keys().collect::<Vec<_>>(), ["cat", "dog", "owl"]);
}

/// Bicep 0.29 refers to `items` there, which such an array does not have.
#[test]
fn the_item_of_an_array_of_literals_lists_them() {
    let template = template("type sizes = ('b' | 'a')[]\nparam size sizes[*]");
    assert_eq!(template["parameters"]["size"], json!({ "type": "string", "allowedValues": ["a", "b"] }));
}

#[test]
fn imports_bring_what_they_use_from_the_file_that_declared_it() {
    let template = output(build(&[
        ("main.bicep", "import { greet as hello } from 'lib/a.bicep'\noutput o string = hello('x')"),
        (
            "lib/a.bicep",
            "import * as b from '../b.bicep'\n@export()\nfunc greet(who b.name) string => '${b.word} ${who}'",
        ),
        ("b.bicep", "@export()\ntype name = string\n@export()\nvar word = 'hi'\n@export()\nvar unused = 1"),
    ]));
    assert_eq!(template["variables"], json!({ "_1.word": "hi" }));
    assert_eq!(
        template["definitions"]["_1.name"]["metadata"]["__bicep_imported_from!"]["sourceTemplate"],
        "b.bicep"
    );
    let function = &template["functions"][0]["members"]["hello"];
    assert_eq!(function["output"]["value"], "[format('{0} {1}', variables('_1.word'), parameters('who'))]");
}

#[test]
fn loaded_files_become_variables() {
    let main = "var folder = 'data'
output a string = loadTextContent('${folder}/a.txt')
output b int = loadJsonContent('data/b.json', '.sizes[1]')
output c object = loadYamlContent('data/c.yaml')
output d array = loadDirectoryFileInfo('data', '*.txt')";
    let yaml = "base: &base {a: 1}\nown: {<<: *base, b: true}";
    let files = [
        ("main.bicep", main),
        ("data/a.txt", "[x]"),
        ("data/b.json", "{\"sizes\": [1, 2]}"),
        ("data/c.yaml", yaml),
    ];
    let variables = &output(build(&files))["variables"];
    assert_eq!(variables["$fxv#0"], "[[x]");
    assert_eq!(variables["$fxv#1"], 2);
    assert_eq!(variables["$fxv#2"]["own"], json!({ "a": 1, "b": true }));
    assert_eq!(
        variables["$fxv#3"],
        json!([{ "relativePath": "data/a.txt", "baseName": "a.txt", "extension": ".txt" }])
    );
}

#[test]
fn loaded_fractions_stay_numbers() {
    for function in ["loadJsonContent", "loadYamlContent"] {
        let load = |name, start| {
            output(build(&[(name, &format!("{start} = {function}('data')")), ("data", "[0.50, 2.0]")]))
        };
        assert_eq!(load("a.bicep", "var v")["variables"]["$fxv#0"], json!(["[json('0.5')]", "[json('2')]"]));
        assert_eq!(load("a.bicepparam", "using none\nparam p")["parameters"]["p"]["value"][0], 0.5);
    }
}

#[test]
fn extension_resources_keep_their_body_under_properties() {
    let template = template(
        "extension kubernetes with { namespace: 'default', kubeConfig: 'x' } as k8s
resource map 'core/ConfigMap@v1' = { metadata: { name: 'm' } }",
    );
    assert_eq!(template["imports"]["k8s"]["provider"], "Kubernetes");
    let expected = json!({ "import": "k8s", "type": "core/ConfigMap@v1", "properties": { "metadata": { "name": "m" } } });
    assert_eq!(template["resources"]["map"], expected);
}
