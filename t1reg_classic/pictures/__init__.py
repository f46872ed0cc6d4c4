"""Small pictures, drawn with Pillow: colours, the reading direction, and panels."""
