//! A user's notification settings.

use serde_json::{Map, Value};

use super::{FollowState, MuteSetting, NotificationSetting, proto_json::response};

response! {
    /// The user's settings for a conversation or a thread.
    ///
    /// `None` means that the server did not report that setting. It never stands for a default.
    pub struct NotificationSettings {
        /// Which messages notify the user.
        pub notification_setting as "notificationSetting": Option<NotificationSetting>,
        /// Whether the conversation is muted.
        pub mute_setting as "muteSetting": Option<MuteSetting>,
    }
}

impl NotificationSettings {
    /// Whether the user follows the thread.
    ///
    /// Google names the field `followState` but does not say where in the response it is. So this
    /// looks for that name at any depth of [`extra`](Self::extra), and returns `None` unless all
    /// that it finds agree.
    pub fn follow_state(&self) -> Option<FollowState> {
        let mut found = Vec::new();
        let mut objects: Vec<&Map<String, Value>> = vec![&self.extra];
        while let Some(object) = objects.pop() {
            found.extend(object.get("followState").and_then(Value::as_str));
            objects.extend(object.values().filter_map(Value::as_object));
        }
        let (first, others) = found.split_first()?;
        others.iter().all(|other| other == first).then(|| FollowState::from(*first))
    }

    pub(crate) fn is_recognised(&self) -> bool {
        self.notification_setting.is_some()
            || self.mute_setting.is_some()
            || self.follow_state().is_some()
    }
}
