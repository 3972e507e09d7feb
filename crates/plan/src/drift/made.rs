//! Tells what others have made in a stack's resources and groups.

use std::collections::BTreeMap;
use std::sync::Arc;

use tendon_arm::{GROUPS, Json, ResourceId};

use crate::Input;

impl Input<'_> {
    /// The children that show in the bodies of the stack's resources.
    pub fn children_shown(&self) -> Vec<(ResourceId, Arc<Json>)> {
        let mut all = Vec::new();
        for id in self.state.resources.keys() {
            let listed = self.live(id).into_iter().flat_map(|live| self.listed_children(id, live));
            all.extend(listed.map(|(child, item)| (child, Arc::new(item.clone()))));
            all.extend(self.live(id).into_iter().flat_map(|live| self.shown_children(id, live)));
        }
        all
    }

    /// The nearest resource or group around `id` that is the stack's, unless another stack's lies between.
    pub fn own_around(&self, id: &ResourceId) -> Option<ResourceId> {
        for outer in id.ancestors() {
            if self.record(&outer).is_some()
                || (outer == *self.state.stack.scope.id() && outer.is_type(GROUPS))
            {
                return Some(outer);
            }
            if self.outsiders.owners.contains_key(&outer) {
                break;
            }
        }
        None
    }

    /// Those of `items` that no stack has written or caused. The child of such a resource goes without saying.
    pub fn made_by_others(&self, items: &BTreeMap<ResourceId, Arc<Json>>) -> Vec<(ResourceId, Arc<Json>)> {
        let mut by_outer: BTreeMap<ResourceId, Vec<(ResourceId, Arc<Json>)>> = BTreeMap::new();
        for (id, body) in items {
            let is_bookkeeping =
                id.resource_type().to_lowercase().starts_with("microsoft.resources/deployments")
                    || id.is_type("Microsoft.Resources/deploymentStacks");
            let manager = body["managedBy"].as_str().and_then(|it| ResourceId::parse(it).ok());
            if !is_bookkeeping
                && !manager.iter().chain([id]).any(|it| self.outsiders.owners.contains_key(it))
                && let Some(outer) = self.own_around(id)
            {
                by_outer.entry(outer).or_default().push((id.clone(), Arc::clone(body)));
            }
        }
        let mut made: BTreeMap<&ResourceId, &Arc<Json>> = BTreeMap::new();
        for (outer, inside) in &by_outer {
            made.extend(self.foreign(outer, inside).into_iter().map(|id| (id, &items[id])));
        }
        let is_part = |id: &ResourceId| id.is_child() && id.ancestors().any(|it| made.contains_key(&it));
        made.iter()
            .filter(|(id, _)| !is_part(id))
            .map(|(&id, &body)| (id.clone(), Arc::clone(body)))
            .collect()
    }
}
