//! One deployment, ready to be expanded.

use std::collections::HashSet;

use tendon_arm::{ResourceId, Scope};
use tendon_diagnostics::Diagnostic;
use tendon_expand::{Desired, Expander, Facts, Mode, Node, Request};
use tendon_plan::{Declaration, File, Rules, Stack};

use super::preview::{self, Preview};
use crate::tree::{Deployment, StackSettings};

#[derive(Clone)]
pub(super) struct Unit {
    pub deployment: Deployment,
    /// It has the form that a pull writes.
    pub is_generated: bool,
    /// It has such a name too, so a pull keeps it in line with Azure.
    pub is_pulled: bool,
    /// What it declares and does not write, since another file does.
    pub left_out: HashSet<ResourceId>,
    pub stack: Option<StackSettings>,
    pub request: Request,
    pub preview: Preview,
}

impl Unit {
    pub(super) fn label(&self) -> &str {
        self.deployment.label()
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.request.context.scope
    }

    /// AzOps' name for its deployment or stack.
    pub(super) fn name(&self) -> &str {
        &self.request.context.deployment_name
    }

    pub(super) fn stack_key(&self) -> Stack {
        Stack { name: self.name().to_owned(), scope: self.scope().clone() }
    }

    pub(super) fn is_stack(&self, stack: &Stack) -> bool {
        self.stack.is_some()
            && *self.scope() == stack.scope
            && tendon_arm::same_name(self.name(), &stack.name)
    }

    pub(super) fn expander(&self) -> Result<Expander, Diagnostic> {
        Expander::new(self.request.clone()).map_err(|error| self.blamed(error))
    }

    /// One that also expands what only Azure can run.
    pub(super) fn seeing_expander(&self) -> Result<Expander, Diagnostic> {
        let mut request = self.request.clone();
        request.context.mode = Mode::SeeThrough;
        Expander::new(request).map_err(|error| self.blamed(error))
    }

    /// Names the file, unless the error points into it already.
    pub(super) fn blamed(&self, error: Diagnostic) -> Diagnostic {
        if error.location.as_ref().is_some_and(|at| at.file.path() == self.label()) {
            return error;
        }
        error.note(format!("while deploying `{}`", self.label()))
    }

    /// With the graph that it has before Azure is asked anything.
    pub(super) fn previewed(&self) -> Result<Self, Diagnostic> {
        let mut preview = Preview::default();
        preview.see(&self.seeing_expander()?.expand(&Facts::new())?);
        Ok(Self { preview, ..self.clone() })
    }

    pub(super) fn leave_out(&mut self, ids: HashSet<ResourceId>) {
        preview::leave_out(&mut self.preview.graph, |id| ids.contains(id));
        self.left_out = ids;
    }

    pub(super) fn outline(&self) -> tendon_plan::Outline<'_> {
        let preview::Preview { graph, as_sent, reads, .. } = &self.preview;
        tendon_plan::Outline { scope: self.scope().id(), graph, as_sent: as_sent.as_ref(), reads }
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = (&Node, &Desired)> {
        self.preview.graph.nodes.iter().filter_map(|node| Some((node, preview::written(node)?)))
    }

    /// What the planner is told of its file, as far as the preview names its resources.
    pub(super) fn file(&self, rules: &Rules) -> File {
        let mut file = File { path: self.label().to_owned(), ..File::default() };
        for Desired { id, body, .. } in self.resources().map(|(_, it)| it).chain(self.preview.carriers()) {
            file.declares.push(if self.is_generated {
                // A pull writes back references too: a subnet lists the interfaces that are in it.
                Declaration::of(rules, id, &tendon_plan::writable(rules, id, &body.json))
            } else {
                Declaration::of(rules, id, &body.json)
            });
        }
        // No deployment of it would succeed without their vaults.
        for declaration in &mut file.declares {
            declaration.refers_to.extend(self.preview.secrets.iter().cloned());
        }
        file
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.resources().map(|(_, desired)| &desired.id)
    }
}
