//! Slides one window under the zones of several parts, and stops all of them where the first has to.

use std::sync::Arc;

use super::context::Context;
use super::drift::Drift;
use super::slide::{Course, Stop, coast, slide};
use super::unreported::Unreported;
use crate::Tick;
use crate::geometry::Zone;
use crate::synopses::Window;
use crate::window::Cursor;

/// A site's share of each part's zone, up to a tick. No part has cells, and all have the one window.
pub(super) struct Stretch<'a> {
    pub(super) at: &'a Context<'a>,
    pub(super) window: Window,
    pub(super) zones: &'a [Arc<Zone>],
    pub(super) share: f64,
    /// The drifts are known to stay inside that share.
    pub(super) is_known_inside: bool,
    pub(super) until: Tick,
}

impl Stretch<'_> {
    /// As [`slide`], for all the parts. `restless` is the one that is likely to stop first. It affects only speed.
    #[inline]
    pub(super) fn slide(&self, parts: &mut [Unreported], window: &mut Cursor, restless: &mut usize) -> Stop {
        if self.is_known_inside {
            return self.coast(parts, window);
        }
        if let [only] = parts {
            return slide(&mut only.drift, &self.course(0, self.until), window);
        }
        let drifts: Vec<Drift> = parts.iter().map(|part| part.drift.clone()).collect();
        let start = *window;
        let mut until = self.until;
        let mut stop = Stop { last_tick: None, may_be_outside: false, is_outside: false };
        // How many parts in a row, ending with the latest, have come as far as `until`.
        let mut abreast = 0;
        let mut part = *restless;
        while abreast < parts.len() {
            *window = start;
            parts[part].drift.clone_from(&drifts[part]);
            let own = slide(&mut parts[part].drift, &self.course(part, until), window);
            if let Some(tick) = own.last_tick.filter(|&tick| own.may_be_outside && tick + 1 < until) {
                until = tick + 1;
                abreast = 0;
                *restless = part;
            }
            stop = Stop { may_be_outside: stop.may_be_outside || own.may_be_outside, ..own };
            abreast += 1;
            part = (part + 1) % parts.len();
        }
        stop
    }

    fn coast(&self, parts: &mut [Unreported], window: &mut Cursor) -> Stop {
        let start = *window;
        let mut last_tick = None;
        for (place, part) in parts.iter_mut().enumerate() {
            *window = start;
            last_tick = coast(&mut part.drift, &self.course(place, self.until), window);
        }
        Stop { last_tick, may_be_outside: false, is_outside: false }
    }

    #[inline]
    fn course(&self, part: usize, until: Tick) -> Course<'_> {
        let plan = &self.at.parts[part].plan;
        Course {
            log: self.at.log,
            terms: &plan.model.terms,
            offset: plan.offset,
            window: self.window,
            until,
            ruler: &self.zones[part].ruler,
            share: self.share,
        }
    }
}
