// Numbers, times and paths as text. Every time is in the browser's zone.

export const number = n => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

// when gives the time of day, and as much of the date as differs from today's.
export function when(time) {
  const date = new Date(time);
  const today = new Date();
  const clock = date.toLocaleTimeString("en-GB");
  if (date.toDateString() === today.toDateString()) return clock;
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString("en-GB", {day: "numeric", month: "short", year})} ${clock}`;
}

export function zone() {
  const format = new Intl.DateTimeFormat("en-GB", {timeZoneName: "short"});
  const short = format.formatToParts().find(part => part.type === "timeZoneName").value;
  const name = format.resolvedOptions().timeZone;
  return name === short ? name : `${name} (${short})`;
}

export function duration(seconds) {
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

// elapsed takes now from the server, so that the browser's clock does not matter.
export const elapsed = (time, now) => duration((Date.parse(now) - Date.parse(time)) / 1000);

// readable decodes a percent-encoded path, unless it has something that cannot be seen or is not UTF-8.
export function readable(path) {
  const invisible = /(?![\u200c\u200d])[\p{C}\p{Zl}\p{Zp}]|^ | $/u;
  try {
    const decoded = decodeURIComponent(path);
    return invisible.test(decoded) ? path : decoded;
  } catch {
    return path;
  }
}

// localTimes rewrites the RFC 3339 times in a sentence of the server's.
export const localTimes = text => text.replace(/(?<=^| )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)(?=$|[ ,;:)])/g, time => when(time));
