//! `tendon jsonrpc`: answers requests one by one, until the client leaves.

mod client;
mod framing;
mod methods;

use std::io::{self, BufReader, Read, Write};
use std::process::ExitCode;

use serde_json::json;
use tendon_arm::Json;

use framing::{Frame, Frames};

// As with Bicep, it is the client that listens.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Arguments {
    /// Talk over stdin and stdout, which is the default
    #[arg(long)]
    stdio: bool,
    /// Connect to this named pipe or Unix socket
    #[arg(long, value_name = "NAME")]
    pipe: Option<String>,
    /// Connect to this port on loopback
    #[arg(long, value_name = "PORT")]
    socket: Option<u16>,
}

/// The errors of JSON-RPC 2.0.
enum Failure {
    Parse(String),
    InvalidRequest,
    UnknownMethod(String),
    InvalidParams(String),
    Failed(String),
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let served = if let Some(name) = &self.pipe {
            let pipe = client::on_pipe(name)?;
            serve(&pipe, &pipe)
        } else if let Some(port) = self.socket {
            let socket = client::on_port(port)?;
            serve(&socket, &socket)
        } else {
            serve(io::stdin(), io::stdout())
        };
        match served {
            Err(error)
                if !matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) =>
            {
                Err(error.into())
            }
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}

fn serve(input: impl Read, mut output: impl Write) -> io::Result<()> {
    let mut frames = Frames::new(BufReader::new(input));
    while let Some(frame) = frames.read()? {
        let request = match frame {
            Frame::Message(bytes) => serde_json::from_slice(&bytes).map_err(|error| error.to_string()),
            Frame::Damaged(problem) => Err(problem),
        };
        let answer = match request {
            Ok(request) => answer(&request),
            Err(problem) => Some(response(&Json::Null, Err(Failure::Parse(problem)))),
        };
        if let Some(answer) = answer {
            framing::write(&mut output, &answer.to_string())?;
        }
    }
    Ok(())
}

/// A notification, such as a cancellation, gets none.
fn answer(request: &Json) -> Option<Json> {
    let Some(method) = request["method"].as_str() else {
        return Some(response(&request["id"], Err(Failure::InvalidRequest)));
    };
    let id = request.get("id")?;
    // Some clients wrap the one object of parameters in a list.
    let params = request["params"].get(0).unwrap_or(&request["params"]);
    let result = std::panic::catch_unwind(|| methods::call(method, params))
        .unwrap_or_else(|_| Err(Failure::Failed("tendon has a fault; its stderr says where".into())));
    Some(response(id, result))
}

fn response(id: &Json, result: Result<Json, Failure>) -> Json {
    let (code, message) = match result {
        Ok(result) => return json!({ "jsonrpc": "2.0", "id": id, "result": without_nulls(result) }),
        Err(Failure::Parse(problem)) => (-32700, format!("the message cannot be read: {problem}")),
        Err(Failure::InvalidRequest) => (-32600, "a request is one object with a `method`".to_owned()),
        Err(Failure::UnknownMethod(method)) => (-32601, format!("there is no method `{method}`")),
        Err(Failure::InvalidParams(problem)) => (-32602, format!("the parameters do not fit: {problem}")),
        Err(Failure::Failed(problem)) => (-32000, problem),
    };
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// Bicep leaves such members out, and its clients test for that.
fn without_nulls(value: Json) -> Json {
    match value {
        Json::Array(items) => items.into_iter().map(without_nulls).collect(),
        Json::Object(members) => members
            .into_iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(key, it)| (key, without_nulls(it)))
            .collect(),
        other => other,
    }
}
