export function showModel() {}
