//! One commit, read as an AzOps repository: which folder is which scope, and what each file is for.

mod generated;
mod imports;
mod layout;
mod order;
mod pairing;
mod registration;
mod stacks;
mod text;

use std::sync::{Arc, OnceLock};

use tendon_arm::{Json, ScopeKind, json};
use tendon_diagnostics::{Diagnostic, SourceFile};

pub(crate) use self::generated::{
    drop_additions, generic_input, generic_template, input_name, input_scope, input_type, is_generated,
    marked_parent, only_describes, sendable, whole_template,
};
pub(crate) use self::imports::Imports;
pub(crate) use self::layout::{Layout, Marker, display_name, has_generated_name, named_type};
pub(crate) use self::order::ORDER_FILE;
pub(crate) use self::pairing::{Deployment, Role};
pub use self::registration::Registration;
pub(crate) use self::stacks::StackSettings;
pub(crate) use self::text::{escape, escape_brackets, has_expression, take_as_text, unescape};
use crate::git::Snapshot;
use crate::path;
use crate::settings::Settings;

pub(crate) struct Tree {
    pub files: Arc<Snapshot>,
    pub settings: Settings,
    pub layout: Layout,
    imports: OnceLock<Imports>,
}

impl Tree {
    pub(crate) fn new(files: Snapshot, mut settings: Settings) -> Self {
        let layout = Layout::new(&settings, files.under(&settings.state));
        for (folder, scope, _) in layout.marked().filter(|(_, it, _)| it.kind() == ScopeKind::Subscription) {
            settings.pull.learn_subscription(scope.id().name(), display_name(folder, &scope));
        }
        Self { files: Arc::new(files), settings, layout, imports: OnceLock::new() }
    }

    /// Parses every Bicep file, on first use.
    pub(crate) fn imports(&self) -> &Imports {
        self.imports.get_or_init(|| Imports::scan(&self.files, &self.settings.state, &self.layout))
    }

    /// The content of a file that has the form which a pull writes, whatever its name.
    pub(crate) fn generated(&self, file: &str) -> Option<Json> {
        let stands_alone = match self.role(file) {
            Role::Template { is_bicep: false, .. } => false,
            Role::Parameters { stem, is_bicep: false } => {
                ["json", "bicep"].iter().all(|ending| !self.files.has(&format!("{stem}.{ending}")))
            }
            _ => return None,
        };
        let content = json::read(&self.files.text(file).ok()?).ok()?;
        let has_form = is_generated(&content) || (stands_alone && generic_input(&content).is_some());
        has_form.then_some(content)
    }

    /// Whether a pull wrote the file, going by its name and its content.
    pub(crate) fn is_pulled(&self, file: &str) -> bool {
        has_generated_name(path::name(file)) && self.generated(file).is_some()
    }

    fn text_if_any(&self, path: &str) -> Result<Option<Arc<SourceFile>>, Diagnostic> {
        self.files.has(path).then(|| self.files.text(path)).transpose()
    }
}
