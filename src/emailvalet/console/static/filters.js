export function startFilters() {}
