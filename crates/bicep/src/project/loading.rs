//! The `load*()` functions, which read a file while compiling.

use std::path::{Path, PathBuf};

use base64::Engine;
use encoding_rs::Encoding;
use foldhash::HashMap;
use serde_json::json;
use tendon_arm::Json;
use tendon_diagnostics::{Diagnostic, SourceFile};

use super::files::{self, Files};
use crate::constant::constant;
use crate::model::Model;
use crate::report::Report;
use crate::syntax::{Expr, NodeId};

const ENCODINGS: [&str; 5] = ["utf-8", "utf-16", "utf-16BE", "iso-8859-1", "us-ascii"];
/// Azure's limit for a literal in an expression.
const MAX_TEXT_CHARACTERS: usize = 131_072;
const MAX_BINARY_BYTES: usize = MAX_TEXT_CHARACTERS / 4 * 3;
const MAX_DATA_CHARACTERS: usize = 1 << 20;

#[derive(Default)]
pub struct Loaded {
    pub values: HashMap<NodeId, Json>,
    pub files: Vec<PathBuf>,
}

pub fn load_all(model: &Model<'_>, from: &Path, files: &dyn Files, report: &mut Report) -> Loaded {
    let mut loaded = Loaded::default();
    let declarations = model.bindings.order().iter().map(|&id| &model.program[id]);
    for root in
        declarations.flat_map(|declaration| declaration.decorators.iter().chain(declaration.expressions()))
    {
        let mut calls = Vec::new();
        root.walk(&mut |expr| {
            calls.extend(model.built_in_call(expr).filter(is_load).map(|call| (expr, call)))
        });
        // Inner calls first, since their values may be the arguments of outer ones.
        for (expr, (function, args)) in calls.into_iter().rev() {
            let known = Model { loaded: &loaded.values, ..*model };
            let Some(texts) = constant_arguments(&known, args, report) else { continue };
            let mut loader = Loader { files, read: &mut loaded.files, warning: None };
            let result = loader.call(function, &texts, from);
            loader.warning.into_iter().for_each(|warning| report.add(args[0].span, warning));
            match result {
                Ok(value) => _ = loaded.values.insert(expr.id, value),
                Err(error) => report.add(args[0].span, error),
            }
        }
    }
    loaded
}

fn is_load((function, args): &(&str, &[Expr])) -> bool {
    let names = [
        "loadTextContent",
        "loadFileAsBase64",
        "loadJsonContent",
        "loadYamlContent",
        "loadDirectoryFileInfo",
    ];
    names.contains(function) && !args.is_empty()
}

/// Arguments of another type than string are left for the checker to report.
fn constant_arguments(model: &Model<'_>, args: &[Expr], report: &mut Report) -> Option<Vec<String>> {
    let text = |arg: &Expr| {
        let value = constant(model, arg);
        if value.is_none() {
            report.error(arg.span, "BCP032", "files are loaded while compiling, so this must be a constant");
        }
        value?.as_str().map(str::to_owned)
    };
    args.iter().map(text).collect()
}

struct Loader<'a> {
    files: &'a dyn Files,
    read: &'a mut Vec<PathBuf>,
    warning: Option<Diagnostic>,
}

impl Loader<'_> {
    fn call(&mut self, function: &str, args: &[String], from: &Path) -> Result<Json, Diagnostic> {
        let path = files::resolve(from, &args[0])?;
        let shown = self.files.display(&path);
        let [second, third] = [1, 2].map(|position| args.get(position).map(String::as_str));
        if function == "loadDirectoryFileInfo" {
            return self
                .directory(&path, &args[0], second)
                .map_err(|error| files::unreadable(&shown, &error).code("BCP428"));
        }
        self.read.push(path.clone());
        let bytes = self.files.read(&path).map_err(|error| files::unreadable(&shown, &error))?;
        match function {
            "loadFileAsBase64" if bytes.len() > MAX_BINARY_BYTES => {
                Err(too_large(&shown, MAX_BINARY_BYTES, "bytes"))
            }
            "loadFileAsBase64" => Ok(base64::engine::general_purpose::STANDARD.encode(bytes).into()),
            "loadTextContent" => self.decode(&shown, &bytes, second, MAX_TEXT_CHARACTERS).map(Json::String),
            _ => {
                let text = self.decode(&shown, &bytes, third, MAX_DATA_CHARACTERS)?;
                let data = match function {
                    "loadJsonContent" => tendon_arm::json::read_with_bare_keys(&SourceFile::new(
                        &shown, text,
                    ))
                    .map_err(|error| Diagnostic::error(format!("not valid JSON: {error}")).code("BCP186"))?,
                    _ => super::yaml::read(&text).map_err(|why| {
                        Diagnostic::error(format!("`{shown}` is not valid YAML: {why}")).code("BCP340")
                    })?,
                };
                select(data, second)
            }
        }
    }

    fn decode(
        &mut self,
        shown: &str,
        bytes: &[u8],
        label: Option<&str>,
        limit: usize,
    ) -> Result<String, Diagnostic> {
        if let Some(label) = label.filter(|label| !ENCODINGS.contains(label)) {
            let error =
                Diagnostic::error(format!("`{label}` is not an encoding that files can be loaded in"));
            return Err(error.code("BCP070").help(format!("use one of {}", ENCODINGS.join(", "))));
        }
        let encoding =
            label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(encoding_rs::UTF_8);
        let (text, used, malformed) = encoding.decode(bytes);
        if malformed {
            let warning = Diagnostic::warning(format!(
                "`{shown}` is not valid {}, so some characters are lost",
                used.name()
            ))
            .code("BCP185");
            self.warning =
                Some(warning.help("save it as UTF-8, or pass its encoding, such as `'iso-8859-1'`"));
        }
        if text.len() > limit && text.encode_utf16().count() > limit {
            return Err(too_large(shown, limit, "characters"));
        }
        Ok(text.into_owned())
    }

    fn directory(&mut self, folder: &Path, written: &str, pattern: Option<&str>) -> std::io::Result<Json> {
        let pattern = wildmatch::WildMatch::new(pattern.filter(|pattern| !pattern.is_empty()).unwrap_or("*"));
        let text = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let mut paths = self.files.list(folder)?;
        paths.retain(|path| pattern.matches(&text(path.file_name())));
        paths.sort_by_cached_key(|path| text(path.file_name()).to_lowercase());
        let describe = |path: &PathBuf| {
            let name = text(path.file_name());
            let relative = files::relative(Path::new(""), &files::normalize(&Path::new(written).join(&name)));
            let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
            json!({ "relativePath": relative, "baseName": name, "extension": extension })
        };
        let listing = paths.iter().map(describe).collect();
        self.read.extend(paths);
        Ok(listing)
    }
}

fn too_large(shown: &str, limit: usize, unit: &str) -> Diagnostic {
    Diagnostic::error(format!("`{shown}` is larger than the {limit} {unit} that can be loaded"))
        .code("BCP184")
}

/// Applies a JSONPath, whose `$` may be left out. Several matches give an array.
fn select(data: Json, path: Option<&str>) -> Result<Json, Diagnostic> {
    let Some(path) = path.filter(|path| !path.is_empty()) else { return Ok(data) };
    let root = if path.starts_with('$') {
        ""
    } else if path.starts_with(['.', '[']) {
        "$"
    } else {
        "$."
    };
    let refuse = |why: &str| Diagnostic::error(format!("the JSONPath `{path}` {why}")).code("BCP235");
    let query = serde_json_path::JsonPath::parse(&format!("{root}{path}"));
    let found = match &query {
        Ok(query) => query.query(&data).all(),
        // Bicep also takes names such as `a-b` after a dot, which the standard does not.
        Err(error) => {
            let mut names = path.trim_start_matches(['$', '.']).split('.');
            vec![
                names
                    .try_fold(&data, |value, name| value.get(name))
                    .ok_or_else(|| refuse(&format!("is not valid: {error}")))?,
            ]
        }
    };
    match found[..] {
        [] => Err(refuse("matches nothing in the file")),
        [one] => Ok(one.clone()),
        _ => Ok(found.into_iter().cloned().collect()),
    }
}
