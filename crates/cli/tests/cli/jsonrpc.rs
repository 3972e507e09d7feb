//! `tendon jsonrpc`. The outside tests have Microsoft's client, which uses a pipe.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::process::Stdio;

use serde_json::{Value as Json, json};

use crate::project::Project;

fn framed(message: impl ToString) -> String {
    let message = message.to_string();
    format!("Content-Length: {}\r\n\r\n{message}", message.len())
}

fn request(method: &str, params: Json) -> String {
    framed(json!({ "jsonrpc": "2.0", "id": 7, "method": format!("bicep/{method}"), "params": params }))
}

fn answers(output: &str) -> Vec<Json> {
    let answer = |frame: &str| {
        let (length, body) = frame.split_once("\r\n\r\n").unwrap();
        assert_eq!(length.parse(), Ok(body.len()));
        serde_json::from_str(body).unwrap()
    };
    output.split("Content-Length: ").skip(1).map(answer).collect()
}

fn talk(project: &Project, input: &str) -> Vec<Json> {
    let mut server = project.command("jsonrpc --stdio").stdin(Stdio::piped()).spawn().unwrap();
    server.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success());
    answers(&String::from_utf8(output.stdout).unwrap())
}

#[track_caller]
fn ask(project: &Project, method: &str, params: Json) -> Json {
    let mut answer = talk(project, &request(method, params)).remove(0);
    assert_eq!((&answer["id"], answer.get("error")), (&json!(7), None));
    answer["result"].take()
}

fn range([line, char]: [u32; 2], end: [u32; 2]) -> Json {
    json!({ "start": { "line": line, "char": char }, "end": { "line": end[0], "char": end[1] } })
}

#[test]
fn each_malformed_message_gets_an_error_and_the_server_goes_on() {
    let version = request("version", json!({}));
    for (malformed, code) in [
        (framed("{\"id\": 1, \"method"), -32700),
        ("Content-Length: many\r\n\r\n{}".to_owned(), -32700),
        ("Content-Length: 99999999999\r\n\r\n{}".to_owned(), -32700),
        ("Content-Type: text\r\n\r\n".to_owned(), -32700),
        ("{\"id\": 1}\nand more\n\n".to_owned(), -32700),
        (framed("[1]"), -32600),
        (request("nothing", json!({})), -32601),
        (request("compile", json!({ "path": 5 })), -32602),
        (request("format", json!({ "path": "gone.bicep" })), -32000),
    ] {
        let cancel = framed(json!({ "jsonrpc": "2.0", "method": "$/cancelRequest" }));
        let all = talk(&Project::new(), &format!("{malformed}{version}\r\n\r\n{cancel}{version}"));
        assert_eq!((all.len(), &all[0]["error"]["code"]), (3, &json!(code)), "{malformed}: {all:?}");
        assert!(all[1..].iter().all(|it| it["result"]["version"] == "0.46.1"), "{all:?}");
    }
}

#[test]
fn it_connects_to_a_port_and_sees_each_change_of_a_file() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut server = project.spawn(&format!("jsonrpc --socket {}", listener.local_addr().unwrap().port()));
    let (mut socket, mut output) = (listener.accept().unwrap().0, String::new());
    for source in ["var a=1", "var a=2"] {
        project.write("a.bicep", source);
        socket.write_all(request("format", json!({ "path": "a.bicep" })).as_bytes()).unwrap();
        // Once any of the answer has come, the file has been read.
        let mut start = [0; 4096];
        let length = socket.read(&mut start).unwrap();
        output.push_str(str::from_utf8(&start[..length]).unwrap());
    }
    socket.shutdown(Shutdown::Write).unwrap();
    socket.read_to_string(&mut output).unwrap();
    let contents: Vec<_> = answers(&output).iter().map(|it| it["result"]["contents"].clone()).collect();
    assert_eq!(contents, ["var a = 1\n", "var a = 2\n"]);
    assert!(server.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn it_waits_for_a_client_that_listens_only_after_starting_it() {
    use std::io::{BufRead, BufReader};

    let project = Project::new();
    let mut server = project.spawn("jsonrpc --pipe ./late --debug");
    let mut said = BufReader::new(server.stderr.take().unwrap()).lines();
    let first = said.next().unwrap().unwrap();
    assert!(first.ends_with("for a client on the pipe `./late`"), "{first}");

    let listener = std::os::unix::net::UnixListener::bind(project.path("late")).unwrap();
    let (mut pipe, mut output) = (listener.accept().unwrap().0, String::new());
    pipe.write_all(request("version", json!({})).as_bytes()).unwrap();
    pipe.shutdown(Shutdown::Write).unwrap();
    pipe.read_to_string(&mut output).unwrap();
    assert_eq!(answers(&output)[0]["result"]["version"], "0.46.1");
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_failed_build_has_diagnostics_in_utf16_columns_and_no_contents() {
    let project = Project::new();
    project.write("a.bicep", "\noutput a array = ['😊', missing]");
    let result = ask(&project, "compile", json!({ "path": "a.bicep" }));
    let error = &result["diagnostics"][0];
    assert_eq!((&result["success"], result.get("contents")), (&json!(false), None));
    assert_eq!(
        [&error["level"], &error["code"], &error["range"]],
        [&json!("Error"), &json!("BCP057"), &range([1, 24], [1, 31])]
    );
    assert!(std::path::Path::new(error["source"].as_str().unwrap()).is_absolute());
}

#[test]
fn the_outline_of_a_file_is_told() {
    let project = Project::new();
    project.write(
        "a.bicep",
        "metadata name = 'A'
@export()
@description('A pair')
type pair = [int, int]
param p pair
output o {
  a: string[]
} = wrong
resource r 'A.B/c@1' existing = { name: 'r', resource d 'd' = { name: 'd' } }
var id = r::d.id
module m 'm.bicep' = { params: { id: id } }",
    );
    let (path, alias) = (json!({ "path": "a.bicep" }), range([1, 0], [3, 22]));
    let expected = json!({
        "metadata": [{ "name": "name", "value": "A" }],
        "parameters": [{ "range": range([4, 0], [4, 12]), "name": "p", "type": { "range": alias, "name": "pair" } }],
        "outputs": [{ "range": range([5, 0], [7, 9]), "name": "o", "type": { "name": "{ a: string[] }" } }],
        "exports": [{ "range": alias, "name": "pair", "kind": "TypeAlias", "description": "A pair" }],
    });
    assert_eq!(ask(&project, "getMetadata", path.clone()), expected);

    let graph = ask(&project, "getDeploymentGraph", path);
    let nodes = graph["nodes"].as_array().unwrap().iter();
    let nodes: Json =
        nodes.map(|it| json!([it["name"], it["type"], it["isExisting"], it["relativePath"]])).collect();
    assert_eq!(
        nodes,
        json!([
            ["m", "<module>", false, "m.bicep"],
            ["r", "A.B/c", true, null],
            ["r::d", "A.B/c/d", false, null]
        ])
    );
    assert_eq!(
        graph["edges"],
        json!([{ "source": "m", "target": "r::d" }, { "source": "r::d", "target": "r" }])
    );
}

#[test]
fn a_parameters_file_takes_overrides_and_external_inputs() {
    let project = Project::new();
    project.write(
        "main.bicep",
        "param a string\nparam b string\noutput all array = [a, b, loadTextContent('c.txt')]",
    );
    project.write("c.txt", "c").write("bicepconfig.json", "{}");
    project.write(
        "p.bicepparam",
        "using 'main.bicep'\nparam a = externalInput('k', 'one')\nparam b = externalInput('k', 'two')",
    );
    let inside = |text: &Json| serde_json::from_str::<Json>(text.as_str().unwrap()).unwrap();

    let built =
        ask(&project, "compileParams", json!({ "path": "p.bicepparam", "parameterOverrides": { "a": "x" } }));
    assert_eq!(inside(&built["parameters"])["parameters"]["a"], json!({ "value": "x" }));
    assert_eq!(inside(&built["template"])["parameters"]["a"]["type"], "string");

    let inputs = json!([{ "kind": "k", "config": "one", "value": "1" }]);
    let taken = ask(
        &project,
        "getSnapshot",
        json!({ "path": "p.bicepparam", "metadata": {}, "externalInputs": inputs }),
    );
    assert_eq!(
        inside(&taken["snapshot"])["outputs"]["all"],
        "[createArray('1', externalInputs('k_1'), 'c')]"
    );

    let paths = ask(&project, "getFileReferences", json!({ "path": "p.bicepparam" }))["filePaths"].take();
    let names: Vec<_> = paths
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_str().unwrap().rsplit(['/', '\\']).next().unwrap())
        .collect();
    assert_eq!(names, ["bicepconfig.json", "c.txt", "main.bicep", "p.bicepparam"]);
}
