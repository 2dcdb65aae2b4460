// Numbers and times, as people say them.

export const percent = (share) => `${Math.round(share * 100)}%`;

export const amount = (number) =>
  number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });

export const counted = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;

export const sum = (items, name) => items.reduce((total, item) => total + item[name], 0);

export const dayName = new Intl.DateTimeFormat([], { month: "short", day: "numeric" }).format;
const clockTime = new Intl.DateTimeFormat([], { timeStyle: "short" }).format;

export function when(seconds) {
  const date = new Date(seconds * 1000);
  const clock = clockTime(date);
  return date.toDateString() === new Date().toDateString() ? clock : `${dayName(date)}, ${clock}`;
}
