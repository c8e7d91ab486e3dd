// Ties the filters to the address, each by its name, and handles the keys that work everywhere.

import { changed, parameter } from './address.js';

let typing = 0;

/** @param {() => void} refresh is called after a change of address that the browser does not report */
export function listenToControls(refresh) {
  document.addEventListener('input', ({ target }) => {
    if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement)) return;
    const isText = target.type === 'search';
    const value = target instanceof HTMLInputElement && !isText && !target.checked ? '' : target.value;
    if (!isText) {
      location.hash = changed({ [target.name]: value });
      return;
    }
    // A search is one step for Back, however many letters it has.
    const address = changed({ [target.name]: value });
    if (history.state?.typed === target.name) history.replaceState(history.state, '', address);
    else history.pushState({ typed: target.name }, '', address);
    clearTimeout(typing);
    typing = window.setTimeout(refresh, 150);
  });
  document.addEventListener('click', ({ target }) => {
    if (target instanceof Element && target.closest('[data-to-top]')) window.scrollTo(0, 0);
  });
  document.addEventListener('keydown', pressShortcut);
}

/** @param {KeyboardEvent} event */
function pressShortcut(event) {
  const isEditing = event.target instanceof Element && event.target.matches('input[type=search], select');
  if (isEditing || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  if (target instanceof HTMLInputElement) target.focus();
  else target.click();
}

/**
 * Gives the filters the values that the address has.
 * @param {Element} root
 * @param {boolean} isNewAddress lets it change the one that is in use too
 */
export function syncControls(root, isNewAddress) {
  for (const control of root.querySelectorAll('input, select')) {
    if (control === document.activeElement && !isNewAddress) continue;
    if (control instanceof HTMLInputElement && control.type === 'checkbox') {
      control.checked = parameter(control.name) !== '';
    } else if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement) {
      const value = parameter(control.name) || (control.dataset.default ?? '');
      if (control.value !== value) control.value = value;
    }
  }
}
