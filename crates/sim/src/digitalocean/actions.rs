//! Changes made behind the provider's back.

use super::droplet::{Deletion, Droplet};
use super::{Account, DigitalOcean, catalog, create};
use crate::action::Action;
use crate::clock::Time;
use crate::world::{Api, Context, FIRST_ACCOUNT};
use crate::{Actor, Error, Plant};

impl DigitalOcean {
    pub(super) fn act_outside(
        &mut self,
        context: &mut Context,
        action: Action,
    ) -> Result<Vec<String>, Error> {
        let now = context.now;
        match action {
            Action::Plant(plant) => {
                let account = plant.account.as_deref().unwrap_or(FIRST_ACCOUNT);
                return self.account(account)?.plant(now, &plant);
            }
            Action::PowerOff { machine } => self.find(now, &machine)?.off = true,
            Action::Destroy { machine } => {
                self.find(now, &machine)?.deletion = Some(Deletion::sudden(Actor::Outside, now))
            }
            Action::Untag { machine, tag: None } => self.find(now, &machine)?.tags.clear(),
            Action::Untag {
                machine,
                tag: Some(tag),
            } => {
                let droplet = self.find(now, &machine)?;
                if !droplet.has_tag(&tag) {
                    return Err(Error(format!("`{machine}` has no tag `{tag}`")));
                }
                droplet.tags.retain(|own| !own.eq_ignore_ascii_case(&tag));
            }
            Action::RotateToken {} => {
                self.tokens
                    .retain(|_, token| token.account != FIRST_ACCOUNT);
                self.accept(&context.token, FIRST_ACCOUNT);
            }
            Action::AddAccount { account } => {
                self.add_account(&account)?;
                context.switches.accounts.push(account.clone());
                return Ok(vec![self.add_token(&account)?]);
            }
            Action::AddToken { account } => return Ok(vec![self.add_token(&account)?]),
            Action::RevokeToken { token } => {
                let unknown = || Error("that token is unknown, or revoked already".into());
                self.tokens.remove(&token).ok_or_else(unknown)?;
            }
            _ => {
                return Err(Error(
                    "digitalocean has no Spot machines, groups or templates".into(),
                ));
            }
        }
        Ok(Vec::new())
    }

    fn add_account(&mut self, name: &str) -> Result<(), Error> {
        create::check_name(name).map_err(Error)?;
        if self.accounts.contains_key(name) {
            return Err(Error(format!("there is an account `{name}` already")));
        }
        let number = self.accounts.len() + 1;
        let account = Account::new(name.into(), number, self.droplets_made.clone());
        self.accounts.insert(name.into(), account);
        Ok(())
    }

    fn add_token(&mut self, account: &str) -> Result<String, Error> {
        self.account(account)?;
        self.tokens_issued += 1;
        let token = format!("dop_v1_added_{}", self.tokens_issued);
        self.accept(&token, account);
        Ok(token)
    }

    fn account(&mut self, name: &str) -> Result<&mut Account, Error> {
        let account = self.accounts.get_mut(name);
        account.ok_or_else(|| Error(format!("there is no account `{name}`")))
    }

    fn find(&mut self, now: Time, machine: &str) -> Result<&mut Droplet, Error> {
        let inventory = self.inventory(now);
        let found = inventory.find(machine)?;
        let droplets = &mut self.account(&found.account)?.droplets;
        let droplet = found.id.parse().ok().and_then(|id| droplets.get_mut(&id));
        droplet.ok_or_else(|| Error(format!("`{machine}` is not a droplet")))
    }
}

impl Account {
    pub(super) fn plant_foreign_droplets(&mut self, now: Time) {
        let other_cluster = ["k8s".to_owned(), "k8s:other-cluster".to_owned()];
        let foreign: [(&str, &[String]); 3] = [
            ("database", &[]),
            ("other-cluster-1", &other_cluster),
            ("other-cluster-2", &other_cluster),
        ];
        for (name, tags) in foreign {
            let mut droplet = Droplet::running(
                self.next_id(),
                name.into(),
                &catalog::USUAL_SIZE,
                &catalog::NYC3,
                now,
            );
            droplet.tags = self.register_tags(tags);
            self.droplets.insert(droplet.id, droplet);
        }
    }

    fn plant(&mut self, now: Time, plant: &Plant) -> Result<Vec<String>, Error> {
        if plant.group.is_some() || !plant.labels.is_empty() {
            return Err(Error("droplets have tags, and no labels or group".into()));
        }
        let size = plant
            .machine_type
            .as_deref()
            .unwrap_or(catalog::USUAL_SIZE.slug);
        let size =
            catalog::find_size(size).ok_or_else(|| Error(format!("there is no size `{size}`")))?;
        let region = plant.zone.as_deref().unwrap_or(catalog::NYC3.slug);
        let region = catalog::REGIONS
            .iter()
            .find(|known| known.slug == region)
            .ok_or_else(|| Error(format!("there is no region `{region}`")))?;
        let mut serial = self.droplets.len() + self.forgotten.len();
        let names = plant.names(|| {
            serial += 1;
            format!("planted-{serial}")
        })?;
        names
            .iter()
            .try_for_each(|name| create::check_name(name))
            .map_err(Error)?;
        plant
            .tags
            .iter()
            .try_for_each(|tag| create::check_tag(tag))
            .map_err(Error)?;

        let tags = self.register_tags(&plant.tags);
        let mut ids = Vec::new();
        for name in names {
            let droplet = Droplet {
                tags: tags.clone(),
                ..Droplet::running(self.next_id(), name, size, region, now)
            };
            ids.push(droplet.id.to_string());
            self.droplets.insert(droplet.id, droplet);
        }
        Ok(ids)
    }
}
