//! The senders and members that a directory has seen. No I/O.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::current_user::is_same_user;
use crate::{
    model::{User, UserType},
    runtime::lock,
};

const CAPACITY: usize = 20_000;

/// Each user and when they were last seen, by id or else by email address.
#[derive(Default)]
pub(super) struct KnownUsers(Mutex<HashMap<String, (User, Instant)>>);

impl KnownUsers {
    pub fn record<'a>(&self, users: impl IntoIterator<Item = &'a User>) {
        let (mut known, now) = (lock(&self.0), Instant::now());
        for user in users {
            if !is_app(user) && !user.as_ref().is_empty() && !user.display_name.is_empty() {
                known.insert(user.as_ref().to_owned(), (user.clone(), now));
            }
        }
        if known.len() > CAPACITY {
            let mut times = Vec::from_iter(known.values().map(|(_, time)| *time));
            let median = *times.select_nth_unstable(known.len() / 2).1;
            known.retain(|_, (_, time)| *time > median || *time == now);
        }
    }

    /// The users who were seen in the last `max_age`.
    pub fn list_recent(&self, max_age: Duration) -> Vec<User> {
        let known = lock(&self.0);
        let recent = known.values().filter(|(_, time)| time.elapsed() <= max_age);
        recent.map(|(user, _)| user.clone()).collect()
    }

    /// Returns `user` with a display name, if it has none and one has been seen.
    pub fn complete_user(&self, user: &User) -> User {
        if !user.display_name.is_empty() {
            return user.clone();
        }
        let known = lock(&self.0);
        let mut users = known.values().map(|(user, _)| user);
        users.find(|known| is_same_user(known, user)).unwrap_or(user).clone()
    }
}

pub(super) fn is_app(user: &User) -> bool {
    user.user_type == Some(UserType::App)
}
