//! A bounded map, so that no user can fill the server's memory.

use std::{collections::VecDeque, sync::Mutex};

/// Past `CAPACITY` entries, the oldest is removed.
pub struct Store<T, const CAPACITY: usize>(Mutex<VecDeque<(String, T)>>);

/// A key that cannot be guessed.
pub fn generate_key() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl<T, const CAPACITY: usize> Default for Store<T, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone, const CAPACITY: usize> Store<T, CAPACITY> {
    /// Returns the new key.
    pub fn add(&self, value: T) -> String {
        self.find_or_add(|_| false, || value)
    }

    /// Returns the key of the value that matches, or of a new one. No other call comes in between.
    pub fn find_or_add(&self, is_match: impl Fn(&T) -> bool, create: impl FnOnce() -> T) -> String {
        let mut entries = self.0.lock().unwrap();
        if let Some((key, _)) = entries.iter().find(|(_, value)| is_match(value)) {
            return key.clone();
        }
        let key = generate_key();
        entries.push_front((key.clone(), create()));
        entries.truncate(CAPACITY);
        key
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.update(key, |value| value.clone())
    }

    pub fn update<R>(&self, key: &str, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut entries = self.0.lock().unwrap();
        entries.iter_mut().find(|(other, _)| other == key).map(|(_, value)| change(value))
    }

    pub fn remove(&self, is_match: impl Fn(&str, &T) -> bool) -> Option<T> {
        let mut entries = self.0.lock().unwrap();
        let index = entries.iter().position(|(key, value)| is_match(key, value))?;
        entries.remove(index).map(|(_, value)| value)
    }

    pub fn list_entries(&self) -> Vec<(String, T)> {
        self.0.lock().unwrap().iter().cloned().collect()
    }
}
