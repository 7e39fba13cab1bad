import { Menu, NavLink, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { IconLogout, IconMoon, IconPassword, IconSun, IconUserCircle } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { providerOf } from "../api/signOn";

export function AccountMenu({ user }: { user: Schemas["Identity"] }) {
  const dark = useComputedColorScheme() === "dark";
  const { setColorScheme } = useMantineColorScheme();
  // A fresh page leaves none of this user's data in memory.
  const logout = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/logout")).then(() => location.assign("/login")),
  });
  return (
    <Menu position="top-start">
      <Menu.Target>
        <NavLink
          component="button"
          label={user.name}
          title={user.name}
          noWrap
          description={user.role}
          leftSection={<IconUserCircle size={22} />}
          bdrs="md"
        />
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Item
          leftSection={dark ? <IconSun size={16} /> : <IconMoon size={16} />}
          onClick={() => setColorScheme(dark ? "light" : "dark")}
        >
          {dark ? "Light theme" : "Dark theme"}
        </Menu.Item>
        {!providerOf(user.name) && (
          <Menu.Item leftSection={<IconPassword size={16} />} component={Link} to="/account">
            Change password
          </Menu.Item>
        )}
        <Menu.Item leftSection={<IconLogout size={16} />} onClick={() => logout.mutate()}>
          Log out
        </Menu.Item>
      </Menu.Dropdown>
    </Menu>
  );
}
