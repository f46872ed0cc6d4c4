"""Measuring stored results and handing them on, as their readers left them."""
