//! Declares a request: one list of fields generates its struct, its JSON and its arguments.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::declaration::Kind;
use crate::model::{
    ConversationId, ConversationType, FollowState, MembershipFilter, MessageId, MessageText,
    MuteSetting, NotificationSetting, OrderBy, Role, ThreadId, UserId, normalize_email,
};

/// Declares a struct of arguments, and `ARGUMENTS`, which describes them.
///
/// After a field, `=>` and methods of [`Argument`](super::declaration::Argument) say more about it.
/// Unset `optional` fields are not sent, an unknown key does not deserialise, and arguments that
/// the crate does not model have their own method.
///
/// A field of email addresses takes `#[serde(serialize_with = "serialize_emails")]`.
macro_rules! request {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            required {$(
                $(#[$required_meta:meta])*
                $required_vis:vis $required:ident as $required_key:literal: $required_type:ty
                $(=> $($required_fact:ident($($required_value:expr)?)).+)?,
            )*}
            optional {$(
                $(#[$optional_meta:meta])*
                $optional_vis:vis $optional:ident as $optional_key:literal: $optional_type:ty
                $(=> $($optional_fact:ident($($optional_value:expr)?)).+)?,
            )*}
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[$required_meta])*
                #[serde(rename = $required_key)]
                $required_vis $required: $required_type,
            )*
            $(
                $(#[$optional_meta])*
                #[serde(
                    rename = $optional_key,
                    default,
                    deserialize_with = "crate::tools::request::read_optional",
                    skip_serializing_if = "crate::model::proto_json::is_unset"
                )]
                $optional_vis $optional: $optional_type,
            )*
            #[serde(flatten, skip_deserializing)]
            extra: serde_json::Map<String, serde_json::Value>,
        }

        impl $name {
            const ARGUMENTS: &[crate::tools::declaration::Argument] = {
                use crate::tools::{declaration::Argument, request::ArgumentType};
                &[
                    $(Argument::required($required_key, <$required_type>::KIND)
                        $($(.$required_fact($($required_value)?))+)?,)*
                    $(Argument::optional($optional_key, <$optional_type>::KIND)
                        $($(.$optional_fact($($optional_value)?))+)?,)*
                ]
            };

            fn with_required($($required: $required_type),*) -> Self {
                Self { $($required,)* $($optional: Default::default(),)* extra: Default::default() }
            }

            /// Rejects an extra argument that has a modelled argument's name. It would be sent
            /// twice, or skip validation.
            fn check_extra(&self) -> crate::error::Result<()> {
                Self::ARGUMENTS.iter().try_for_each(|argument| {
                    let problem = "has its own setter, so it cannot be an extra argument";
                    crate::tools::rules::require(!self.extra.contains_key(argument.name), argument.name, problem)
                })
            }

            /// Adds an argument that this crate does not model, under its name in JSON.
            /// `null` leaves it out.
            ///
            /// A request with an extra argument cannot be deserialised from its own JSON, because
            /// unknown keys are rejected. To store it, use a [`SavedRequest`](crate::SavedRequest).
            #[must_use]
            pub fn extra_argument(
                mut self,
                name: impl Into<String>,
                value: impl Into<serde_json::Value>,
            ) -> Self {
                match value.into() {
                    serde_json::Value::Null => self.extra.remove(&name.into()),
                    value => self.extra.insert(name.into(), value),
                };
                self
            }
        }

        impl crate::tools::request::ArgumentType for $name {
            const KIND: crate::tools::declaration::Kind =
                crate::tools::declaration::Kind::Object(Self::ARGUMENTS);
        }
    };
}
pub(super) use request;

/// Writes the methods of [`Tool`](super::Tool) that follow from a request's declaration.
macro_rules! declared {
    ($($nested:ident)?) => {
        fn name(&self) -> &str {
            Self::TOOL.name
        }

        fn effect(&self) -> crate::tools::Effect {
            Self::get_effect(self)
        }

        fn quota(&self) -> crate::tools::Quota {
            Self::TOOL.quota
        }

        fn scopes(&self) -> Vec<&'static str> {
            Self::list_scopes(&serde_json::to_value(self).unwrap_or_default())
        }

        fn extra_arguments_mut(&mut self) -> Vec<&mut serde_json::Map<String, serde_json::Value>> {
            vec![&mut self.extra $(, &mut self.$nested.extra)?]
        }
    };
}
pub(super) use declared;

/// Implements `From` an id, owned or borrowed, for a request. A `Conversation` converts wherever
/// its id does.
macro_rules! from_id {
    ($request:ident: ConversationId => $make:expr) => {
        from_id!($request: [ConversationId] => $make);
        from_id!($request: [crate::model::Conversation] => |found| Self::from(ConversationId::from(found)));
    };
    ($request:ident: ThreadId => $make:expr) => {
        from_id!($request: [ThreadId] => $make);
    };
    ($request:ident: [$id:ty] => $make:expr) => {
        impl From<$id> for $request {
            fn from(id: $id) -> Self {
                $make(id)
            }
        }

        impl From<&$id> for $request {
            fn from(id: &$id) -> Self {
                id.clone().into()
            }
        }
    };
}
pub(super) use from_id;

/// Writes getters for optional fields that are private because only some combinations are legal.
macro_rules! getters {
    ($($(#[$meta:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$meta])*
        pub fn $field(&self) -> Option<&$type> {
            self.$field.as_ref()
        }
    )*};
}
pub(super) use getters;

/// A type that can be a field of a [`request`].
pub(super) trait ArgumentType: Sized {
    const KIND: Kind;

    /// Applies `normalize` to each string in the value.
    fn map_strings(self, _normalize: fn(&str) -> &str) -> Self {
        self
    }
}

macro_rules! argument_types {
    ($($type:ty: $kind:expr,)*) => { $(impl ArgumentType for $type { const KIND: Kind = $kind; })* };
}

argument_types! {
    bool: Kind::Flag,
    u32: Kind::Count(u32::MAX),
    Timestamp: Kind::Time,
    ConversationId: Kind::Conversation,
    ThreadId: Kind::Thread,
    MessageId: Kind::Message,
    UserId: Kind::User,
    MessageText: Kind::Text,
    Value: Kind::Json,
    ConversationType: Kind::Choice(ConversationType::NAMES),
    FollowState: Kind::Choice(FollowState::NAMES),
    MembershipFilter: Kind::Choice(MembershipFilter::NAMES),
    MuteSetting: Kind::Choice(MuteSetting::NAMES),
    NotificationSetting: Kind::Choice(NotificationSetting::NAMES),
    OrderBy: Kind::Choice(OrderBy::NAMES),
    Role: Kind::Choice(Role::NAMES),
}

impl ArgumentType for String {
    const KIND: Kind = Kind::Text;

    fn map_strings(self, normalize: fn(&str) -> &str) -> Self {
        normalize(&self).to_owned()
    }
}

impl<T: ArgumentType> ArgumentType for Option<T> {
    const KIND: Kind = T::KIND;

    fn map_strings(self, normalize: fn(&str) -> &str) -> Self {
        self.map(|value| value.map_strings(normalize))
    }
}

impl<T: ArgumentType> ArgumentType for Vec<T> {
    const KIND: Kind = Kind::List(&T::KIND);

    fn map_strings(self, normalize: fn(&str) -> &str) -> Self {
        self.into_iter().map(|item| item.map_strings(normalize)).collect()
    }
}

pub(super) fn read_optional<'de, T, D>(json: D) -> Result<T, D::Error>
where
    T: ArgumentType + Default + Deserialize<'de>,
    D: Deserializer<'de>,
{
    Ok(Option::<T>::deserialize(json)?.unwrap_or_default().map_strings(str::trim))
}

/// Writes each email address in `field` bare, whether a setter, JSON or an assignment put it there.
/// The request's `validate` checks the field with `parse_email`.
pub(super) fn serialize_emails<T, S>(field: &T, json: S) -> Result<S::Ok, S::Error>
where
    T: ArgumentType + Clone + Serialize,
    S: Serializer,
{
    field.clone().map_strings(normalize_email).serialize(json)
}

pub(super) fn trim_text(text: impl AsRef<str>) -> String {
    text.as_ref().trim().to_owned()
}

#[cfg(any(feature = "agent", feature = "testing"))]
pub(super) fn parse<T: super::declaration::Declared>(arguments: &Value) -> crate::error::Result<T> {
    let request = T::deserialize(arguments)
        .map_err(|error| crate::error::Error::invalid("arguments", error))?;
    request.validate().map(|()| request)
}
